"""The vendor's tiling function for Erf, unchanged, against the values that it gave outside commsim."""

import csv
import struct
from dataclasses import replace

import numpy as np
import pytest
from kit import SHARED, needs_shared

import commsim
from commsim import cann
from commsim.chips import Chip

FIELDS = [
    "smallCoreDataNum", "bigCoreDataNum", "finalBigTileNum", "finalSmallTileNum", "tileDataNum", "smallTailDataNum",
    "bigTailDataNum",
]  # fmt: skip
FILES = {
    "op_host/erf_def.cpp": """
        #include "register/op_def_registry.h"
        namespace ops {
        struct Erf : OpDef {
            explicit Erf(const char* name) : OpDef(name)
            {
                Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT16, ge::DT_FLOAT});
                Output("y").ParamType(REQUIRED).DataType({ge::DT_FLOAT16, ge::DT_FLOAT});
                AICore().AddConfig("ascend910b");
            }
        };
        OP_ADD(Erf);
        }""",
    "op_kernel/erf_tiling_data.h": f"struct ErfTilingData {{ uint64_t {', '.join(FIELDS)}; }};",
    "op_kernel/erf_tiling_key.h": """
        #include "ascendc/host_api/tiling/template_argument.h"
        #define ELEMENTWISE_TPL_SCH_MODE_0 0
        #define ELEMENTWISE_TPL_SCH_MODE_1 1
        ASCENDC_TPL_ARGS_DECL(Erf, ASCENDC_TPL_UINT_DECL(mode, 1, ASCENDC_TPL_UI_LIST, 0, 1));
        ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_UINT_SEL(mode, ASCENDC_TPL_UI_LIST, 0, 1)));""",
    "op_kernel/erf.cpp": "template <int mode> __global__ void erf(GM_ADDR, GM_ADDR, GM_ADDR, GM_ADDR) {}",
}


class AnyChip(Chip):
    """The table has numbers of vector cores that no chip has."""

    vector_cores = property(lambda chip: chip.cube_cores)


@needs_shared
@pytest.mark.slow
def test_every_row(tmp_path):
    page = (SHARED / "seeds" / "003-erf-tiling.txt").read_text("utf-8")
    for name, text in {**FILES, "op_host/erf_tiling.cpp": page[page.index("/**") :]}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, "utf-8")
    with (SHARED / "cases" / "erf-tiling.csv").open() as table:
        rows = list(csv.DictReader(table))

    def tile(rank, erf, row):
        shape, dtype = int(row["input_num"]), f"f{row['dtype_bytes']}"
        rank.chip = replace(AnyChip("910B2", "A2", 0, 1 << 36), cube_cores=int(row["core_num"]))
        x = np.broadcast_to(np.zeros(1, dtype), shape)
        try:
            chosen = erf.tiling(rank, x=x, outputs={"y": (x.shape, dtype)})
        except cann.Refused:
            return ["failed", *["0"] * 10]
        return ["ok", *map(str, (chosen.key, chosen.blocks, chosen.workspace, *struct.unpack("7Q", chosen.data)))]

    def main(rank):
        erf = cann.load(tmp_path)
        return [tile(rank, erf, row) for row in rows]

    result = commsim.run(main, 1)
    columns = ["status", "tiling_key", "block_dim", "workspace_bytes", *FIELDS]
    assert len(rows) == 480
    assert result.outputs[0] == [[row[each] for each in columns] for row in rows], str(result)
