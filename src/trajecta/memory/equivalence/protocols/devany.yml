format_version: 1
description: Devany, Hayes and Nelson (1986)
classes: 2
categories: [A, B, C]
mastery: 0.9
stages:
  - trials_per_pair: {A1B1: 10}
  - trials_per_pair: {A2B2: 10}
  - trials_per_pair: {AB: 5}
  - trials_per_pair: {A1C1: 10}
  - trials_per_pair: {A2C2: 10}
  - trials_per_pair: {AC: 5}
  - trials_per_pair: {AB: 2, AC: 2}
