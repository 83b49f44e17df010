"""The exact recurrence in vectorised C, on all cores: about what a CPU can do at best.

It gives π alone, checks nothing and needs positive cells. It takes gcc and AVX2.
"""

import ctypes
import functools
import itertools
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

_SOURCE = """
#include <immintrin.h>
#include <math.h>
typedef __m256d V;
static const int down[][J] = %s, up[][J] = %s, size[] = %s;

void run(const double *tables, double *pi, long count) {
#pragma omp parallel for
  for (long b = 0; b < count; b += 4) {
    V p[I][J], A[LAST + 1], B[LAST + 1], *F = A, *G = B, mass = {0}, best = {0};
    const double *q = tables + b * I * J;
    for (int c = 0; c < I * J; c++)
      mass += p[c / J][c %% J] = (V){q[c], q[c + I * J], q[c + 2 * I * J], q[c + 3 * I * J]};
    A[0] = B[0] = _mm256_set1_pd(INFINITY);
    A[1] = _mm256_set1_pd(1);
    int d = 0;
#pragma GCC unroll 8
    for (int i = 0; i < I; i++) {
#pragma GCC unroll %d
      for (int a = 0; a < size[i + 1]; a++, d++) {
        V v = F[down[d][0]] * p[i][0];
        for (int j = 1; j < J; j++) v = _mm256_min_pd(v, F[down[d][j]] * p[i][j]);
        G[a + 1] = v;
      }
      V *spare = F; F = G; G = spare;
    }
    for (int a = 1; a <= LAST; a++) G[a] = 1 / F[a];
    for (int a = 0; a < size[I - 1]; a++) {
      V s = F[up[a][0]], r = {0};
      for (int j = 1; j < J; j++) s += F[up[a][j]];
      for (int i = 0; i < I; i++) {
        V v = p[i][0] * G[up[a][0]];
        for (int j = 1; j < J; j++) v = _mm256_min_pd(v, p[i][j] * G[up[a][j]]);
        r += v;
      }
      best = _mm256_max_pd(best, r * s);
    }
    _mm256_storeu_pd(pi + b, best / mass);
  }
}
"""


def available():
    """Whether this machine can build and run it."""
    cpu = Path("/proc/cpuinfo")
    return bool(shutil.which("gcc")) and cpu.exists() and "avx2" in cpu.read_text()


@functools.cache
def _library(rows, cols):
    def level(total):
        picks = itertools.combinations_with_replacement(range(cols), total)
        return {tuple(map(pick.count, range(cols))): k + 1 for k, pick in enumerate(picks)}

    def links(source, target, by):
        return [
            [target.get((*a[:j], a[j] + by, *a[j + 1 :]), 0) for j in range(cols)] for a in source
        ]

    levels = [level(total) for total in range(rows + 1)]
    down = [row for below, above in itertools.pairwise(levels) for row in links(above, below, -1)]
    arrays = down, links(levels[-2], levels[-1], 1), [len(x) for x in levels]
    source = _SOURCE % (
        *(str(x).replace("[", "{").replace("]", "}") for x in arrays),
        64 if rows < 5 else 2,
    )
    sizes = f"#define I {rows}\n#define J {cols}\n#define LAST {len(levels[-1])}\n"
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O3", "-march=native", "-fopenmp", "-shared", "-fPIC", "-xc", "-"]
        text = source.replace("typedef", sizes + "typedef", 1)
        subprocess.run(["gcc", *flags, "-o", f"{folder}/k.so"], input=text, text=True, check=True)
        return ctypes.CDLL(f"{folder}/k.so")


def vector_c(stack):
    """π for a float64 stack (N, I, J), with N a multiple of 4, up to about 8x8."""
    stack, pi = np.ascontiguousarray(stack, float), np.empty(len(stack))
    assert len(stack) % 4 == 0
    pointers = (ctypes.c_void_p(x.ctypes.data) for x in (stack, pi))
    _library(*stack.shape[1:]).run(*pointers, ctypes.c_long(len(stack)))
    return pi
