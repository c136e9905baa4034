format_version: 1
description: Spencer and Chase (1996) as a linear series
classes: 3
categories: [A, B, C, D, E, F, G]
mastery: 0.9
stages:
  - name: AB
    trials_per_pair: {AB: 16}
  - name: BC
    trials_per_pair: {AB: 8, BC: 8}
  - name: CD
    trials_per_pair: {AB: 4, BC: 4, CD: 8}
  - name: DE
    trials_per_pair: {AB: 3, BC: 3, CD: 3, DE: 8}
  - name: EF
    trials_per_pair: {AB: 2, BC: 2, CD: 2, DE: 2, EF: 8}
  - name: FG
    trials_per_pair: {AB: 1, BC: 1, CD: 1, DE: 2, EF: 3, FG: 8}
  - name: maintenance
    trials_per_pair: {AB: 1, BC: 1, CD: 1, DE: 1, EF: 1, FG: 1}
