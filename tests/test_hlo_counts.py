"""The counter behind the figures of docs/accelerators.md, on a program small enough to check."""

from experiments.hlo_counts import Counts, count

PROGRAM = """
%double_row (rows: f64[10,100], k: s32[]) -> f64[10,100] {
  %rows = f64[10,100]{1,0} parameter(0)
  %k = s32[] parameter(1)
  %row = f64[1,100]{1,0} dynamic-slice(%rows, %k, %k), dynamic_slice_sizes={1,100}
  %twice = f64[1,100]{1,0} add(%row, %row)
  ROOT %new = f64[10,100]{1,0} dynamic-update-slice(%rows, %twice, %k, %k)
}

%body (state: (f64[10,100], s32[])) -> (f64[10,100], s32[]) {
  %state = (f64[10,100]{1,0}, s32[]) parameter(0)
  %x = f64[10,100]{1,0} get-tuple-element(%state), index=0
  %i = s32[] get-tuple-element(%state), index=1
  %y = f64[10,100]{1,0} fusion(%x, %i), kind=kLoop, calls=%double_row
  ROOT %next = (f64[10,100]{1,0}, s32[]) tuple(%y, %i)
}

ENTRY %main (p: f64[10,100], j: s32[]) -> (f64[10,100], s32[]) {
  %p = f64[10,100]{1,0} parameter(0)
  %j = s32[] parameter(1)
  %q = f64[10,100]{1,0} copy(%p)
  %s = (f64[10,100]{1,0}, s32[]) tuple(%q, %j)
  %t = (f64[10,100]{1,0}, s32[]) while(%s), body=%body, config={"known_trip_count":{"n":"3"}}
  ROOT %u = (f64[10,100]{1,0}, s32[]) while(%t), body=%body
}
"""


def test_slices_known_loops_and_open_loops():
    turn = Counts(kernels=1, bytes=800 + 4 + 800)
    assert count(PROGRAM) == Counts(1 + 3, 2 * 8000 + 3 * turn.bytes, 0, (turn,))
