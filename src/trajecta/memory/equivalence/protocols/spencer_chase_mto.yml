format_version: 1
description: Spencer and Chase's schedule as many-to-one
classes: 3
categories: [A, B, C, D, E, F, G]
mastery: 0.9
stages:
  - name: AG
    trials_per_pair: {AG: 16}
  - name: BG
    trials_per_pair: {AG: 8, BG: 8}
  - name: CG
    trials_per_pair: {AG: 4, BG: 4, CG: 8}
  - name: DG
    trials_per_pair: {AG: 3, BG: 3, CG: 3, DG: 8}
  - name: EG
    trials_per_pair: {AG: 2, BG: 2, CG: 2, DG: 2, EG: 8}
  - name: FG
    trials_per_pair: {AG: 1, BG: 1, CG: 1, DG: 2, EG: 3, FG: 8}
  - name: maintenance
    trials_per_pair: {AG: 1, BG: 1, CG: 1, DG: 1, EG: 1, FG: 1}
