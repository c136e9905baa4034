format_version: 1
description: Sidman and Tailby (1982)
classes: 3
categories: [A, B, C, D]
mastery: 0.9
stages:
  - trials_per_pair: {A1B1: 10, A2B2: 10}
  - trials_per_pair: {A1B1: 10, A3B3: 10}
  - trials_per_pair: {A2B2: 10, A3B3: 10}
  - trials_per_pair: {AB: 10}
  - trials_per_pair: {A1C1: 10, A2C2: 10}
  - trials_per_pair: {A1C1: 10, A3C3: 10}
  - trials_per_pair: {A2C2: 10, A3C3: 10}
  - trials_per_pair: {AC: 10}
  - trials_per_pair: {AB: 5, AC: 5}
  - trials_per_pair: {D1C1: 10, D2C2: 10}
  - trials_per_pair: {D1C1: 10, D3C3: 10}
  - trials_per_pair: {D2C2: 10, D3C3: 10}
  - trials_per_pair: {DC: 10}
  - trials_per_pair: {AB: 5, AC: 5, DC: 5}
