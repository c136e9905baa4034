format_version: 1
description: Spencer and Chase's schedule as one-to-many
classes: 3
categories: [A, B, C, D, E, F, G]
mastery: 0.9
stages:
  - name: AB
    trials_per_pair: {AB: 16}
  - name: AC
    trials_per_pair: {AB: 8, AC: 8}
  - name: AD
    trials_per_pair: {AB: 4, AC: 4, AD: 8}
  - name: AE
    trials_per_pair: {AB: 3, AC: 3, AD: 3, AE: 8}
  - name: AF
    trials_per_pair: {AB: 2, AC: 2, AD: 2, AE: 2, AF: 8}
  - name: AG
    trials_per_pair: {AB: 1, AC: 1, AD: 1, AE: 2, AF: 3, AG: 8}
  - name: maintenance
    trials_per_pair: {AB: 1, AC: 1, AD: 1, AE: 1, AF: 1, AG: 1}
