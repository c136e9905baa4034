"""REML for a polynomial in age with the same fixed and random terms, compiled with Numba.

With L the Cholesky factor of the random effects' covariance relative to the residual variance, a
person's covariance is V = I + Z L L' Z'. The likelihood needs only Z'V⁻¹Z, Z'V⁻¹y and y'V⁻¹y. Each
column of L is a rank-one change to V, so these follow from the person's plain sums by the
Sherman-Morrison formula, whatever the number of visits. Matrices are always 3 x 3; at degree 1
the last row and column of L stay zero.
"""

import numpy as np
from numba import njit

from trajecta.arrays import Floats, Ints

# The least residual variance of a standardised measure, which gives noise-free data an optimum.
NOISE_FLOOR = 1e-10
MAX_STEPS = 500

compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "arcp"})


@compiled
def person_sums(time: Floats, values: Floats, offsets: Ints) -> Floats:
    """(people with a value, 9): sums of t⁰ to t⁴, of y t⁰ to y t², and of y²."""
    sums = np.zeros((len(offsets) - 1, 9))
    kept = 0
    for person in range(len(offsets) - 1):
        for row in range(offsets[person], offsets[person + 1]):
            t, y = time[row], values[row]
            if not np.isnan(y):
                terms = (1.0, t, t * t, t * t * t, t * t * t * t, y, y * t, y * t * t, y * y)
                for term in range(9):
                    sums[kept, term] += terms[term]
        kept += sums[kept, 0] > 0
    return sums[:kept]


@compiled
def _invert(matrix: Floats, size: int) -> float:
    """Invert the leading block in place by Gauss-Jordan steps; return its log determinant."""
    log_determinant = 0.0
    for k in range(size):
        pivot = matrix[k, k] + 1e-13 * matrix[0, 0] * (k > 0)  # ages may all be alike
        log_determinant += np.log(pivot)
        matrix[k, k] = 1.0
        for j in range(size):
            matrix[k, j] /= pivot
        for i in range(size):
            if i != k:
                multiple, matrix[i, k] = matrix[i, k], 0.0
                for j in range(size):
                    matrix[i, j] -= multiple * matrix[k, j]
    return log_determinant


@compiled
def deviance(
    sums: Floats, factor: Floats, size: int, solved: Floats, gradient: Floats, estimates: Floats
) -> float:
    """-2 times the restricted log-likelihood at `factor`, with the other parameters profiled out.

    Fills `gradient` (3, 3) with its derivative by the factor, and `estimates` with the three fixed
    effects and the residual variance. `solved` is working space shaped like `sums`.
    """
    total = np.zeros(9)
    visits, squares, log_determinant, product = 0.0, 0.0, 0.0, 1.0
    for person in range(len(sums)):
        own = sums[person]
        s00, s01, s02, s11, s12, s22 = own[0], own[1], own[2], own[2], own[3], own[4]
        u0, u1, u2, yy = own[5], own[6], own[7], own[8]
        visits += s00
        for k in range(size):
            l0, l1, l2 = factor[0, k], factor[1, k], factor[2, k]
            g0 = s00 * l0 + s01 * l1 + s02 * l2
            g1 = s01 * l0 + s11 * l1 + s12 * l2
            g2 = s02 * l0 + s12 * l1 + s22 * l2
            h = u0 * l0 + u1 * l1 + u2 * l2
            pivot = 1.0 + g0 * l0 + g1 * l1 + g2 * l2
            product *= pivot
            f0, f1, f2 = g0 / pivot, g1 / pivot, g2 / pivot
            s00, s01, s02 = s00 - f0 * g0, s01 - f0 * g1, s02 - f0 * g2
            s11, s12, s22 = s11 - f1 * g1, s12 - f1 * g2, s22 - f2 * g2
            u0, u1, u2, yy = u0 - f0 * h, u1 - f1 * h, u2 - f2 * h, yy - h * h / pivot
        if not 0 < product < 1e150:  # one logarithm serves many people
            log_determinant, product = log_determinant + np.log(product), 1.0
        squares += yy
        terms = (s00, s01, s02, s11, s12, s22, u0, u1, u2)
        for term in range(9):
            solved[person, term] = terms[term]
            total[term] += terms[term]

    inverse = np.zeros((3, 3))
    for i in range(size):
        for j in range(size):
            inverse[i, j] = total[i + j + (min(i, j) > 0)]
    log_determinant += np.log(product) + _invert(inverse, size)
    for i in range(3):
        estimates[i] = (
            inverse[i, 0] * total[6] + inverse[i, 1] * total[7] + inverse[i, 2] * total[8]
        )
        squares -= estimates[i] * total[6 + i]
    freedom = visits - size
    estimates[3] = variance = max(squares / freedom, NOISE_FLOOR)

    # By the covariance, the derivative is the sum over people of S - S C S - w w' / variance, with
    # S = Z'V⁻¹Z, C the inverse above and w = Z'V⁻¹(y - Z b).
    b0, b1, b2 = estimates[0], estimates[1], estimates[2]
    c00, c01, c02 = inverse[0, 0], inverse[0, 1], inverse[0, 2]
    c11, c12, c22 = inverse[1, 1], inverse[1, 2], inverse[2, 2]
    slope = np.zeros((3, 3))
    for person in range(len(sums)):
        own = solved[person]
        s = ((own[0], own[1], own[2]), (own[1], own[3], own[4]), (own[2], own[4], own[5]))
        w = (
            own[6] - own[0] * b0 - own[1] * b1 - own[2] * b2,
            own[7] - own[1] * b0 - own[3] * b1 - own[4] * b2,
            own[8] - own[2] * b0 - own[4] * b1 - own[5] * b2,
        )
        for i in range(3):
            if i < size:
                p0 = s[i][0] * c00 + s[i][1] * c01 + s[i][2] * c02
                p1 = s[i][0] * c01 + s[i][1] * c11 + s[i][2] * c12
                p2 = s[i][0] * c02 + s[i][1] * c12 + s[i][2] * c22
                for j in range(i + 1):
                    shared = p0 * s[j][0] + p1 * s[j][1] + p2 * s[j][2]
                    slope[i, j] += s[i][j] - shared - w[i] * w[j] / variance
    for i in range(size):
        for k in range(i + 1):
            gradient[i, k] = 0.0
            for j in range(size):
                gradient[i, k] += 2 * slope[max(i, j), min(i, j)] * factor[j, k]
    return float(log_determinant + freedom * np.log(2 * np.pi * variance) + squares / variance)


@compiled
def minimise(sums: Floats, factor: Floats, size: int, estimates: Floats) -> tuple[float, bool]:
    """Move `factor` to the optimum by BFGS; return the deviance, and whether it converged.

    The factor's entries are unbounded, so a variance of zero is an ordinary minimum.
    """
    solved = np.empty_like(sums)
    trial, gradient, trial_gradient = np.zeros((3, 3)), np.zeros((3, 3)), np.zeros((3, 3))
    x, new_x = factor.reshape(9), trial.reshape(9)
    g, new_g = gradient.reshape(9), trial_gradient.reshape(9)
    step, change, curved = np.zeros(9), np.zeros(9), np.zeros(9)
    inverse_hessian = np.zeros((9, 9))
    tolerance = 1e-10 + 2e-12 * len(sums)
    value = deviance(sums, factor, size, solved, gradient, estimates)
    value_at_restart, restart, converged = np.inf, True, False
    for _ in range(MAX_STEPS):
        if restart:
            # A stale curvature estimate can feign convergence, so only a fresh one may end the fit.
            if value_at_restart - value < 1000 * tolerance:
                converged = True
                break
            value_at_restart = value
            for i in range(9):
                for j in range(9):
                    inverse_hessian[i, j] = (i == j) * (1 + x[i // 3 * 4] ** 2) / len(sums)
        descent = 0.0
        for i in range(9):
            step[i] = 0.0
            for j in range(9):
                step[i] -= inverse_hessian[i, j] * g[j]
            descent -= step[i] * g[i]
        length, new_value = 1.0, np.inf
        while length * descent > tolerance:
            for i in range(9):
                new_x[i] = x[i] + length * step[i]
            new_value = deviance(sums, trial, size, solved, trial_gradient, estimates)
            if new_value <= value - 1e-4 * length * descent:
                break
            length *= 0.3
        restart = not length * descent > tolerance
        if restart:
            continue
        value, along, bend = new_value, 0.0, 0.0
        for i in range(9):
            step[i], change[i] = new_x[i] - x[i], new_g[i] - g[i]
            x[i], g[i] = new_x[i], new_g[i]
            along += step[i] * change[i]
        for i in range(9):
            curved[i] = 0.0
            for j in range(9):
                curved[i] += inverse_hessian[i, j] * change[j]
            bend += change[i] * curved[i]
        for i in range(9):
            for j in range(9):
                if along > 0:
                    cross = step[i] * curved[j] + curved[i] * step[j]
                    inverse_hessian[i, j] += (
                        (1 + bend / along) * step[i] * step[j] - cross
                    ) / along
                else:  # concave here: stride out further
                    inverse_hessian[i, j] *= 2
    return deviance(sums, factor, size, solved, gradient, estimates), converged
