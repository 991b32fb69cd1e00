// Copies between GM and UB. isa/dma.py declares them, and says what their operands mean.
#include "isa/instruction.h"
#include "machine/gm_port.h"

#include <nanobind/stl/string.h>

namespace engine {
namespace {

constexpr int64_t MOST_BURSTS = 4095, MOST_BLOCKS = 65535, MOST_BYTES = (1 << 21) - 1, MOST_GAP = UINT32_MAX;
// The places of the operands that all these copies have.
enum { DST, SRC, SID, N_BURST, LEN_BURST };

// A copy's checked lengths, in bytes.
struct Geometry {
    int64_t number, length, src_pitch, dst_pitch;
    int64_t filled = length; // a burst in UB, with its pads and filler

    bool is_empty() const { return !number || !length; }
};

// What a byte copy puts around each burst.
struct Filling {
    int64_t itemsize = 1, left = 0; // in bytes
    bool has_pads = false;          // if not, the filler repeats the burst's first element
    nb::object pad{};               // its bytes; None if it has no value, and so is uninitialised
    nb::object issuing{};
};

// From `n_burst`, `len_burst`, `src_gap` and `dst_gap`, which count blocks.
Geometry in_blocks(const Value* operands)
{
    const int64_t length = BLOCK * operands[1].field("len_burst", MOST_BLOCKS);
    return {operands[0].field("n_burst", MOST_BURSTS), length,
            length + BLOCK * operands[2].field("src_gap", MOST_BLOCKS),
            length + BLOCK * operands[3].field("dst_gap", MOST_BLOCKS)};
}

Geometry in_bytes(const Value* operands, int64_t itemsize)
{
    const int64_t length = operands[LEN_BURST].field("len_burst", MOST_BYTES);
    if (length % itemsize) fail("burst-splits-element", "length"_a = length, "size"_a = itemsize);
    return {operands[N_BURST].field("n_burst", MOST_BURSTS), length, length, length};
}

// Lays one burst, or its tags, into its row.
template <typename T>
void lay_out(T* row, const T* burst, const T* filler, const Geometry& shape, const Filling& filling)
{
    std::copy_n(burst, shape.length, row + filling.left);
    for (int64_t at = 0; at < filling.left; at++) row[at] = filler[at % filling.itemsize];
    for (int64_t at = filling.left + shape.length; at < shape.filled; at++) row[at] = filler[at % filling.itemsize];
}

nb::object tags_of_rows(nb::handle loaded, uint32_t pad_tag, const Geometry& shape, const Filling& filling)
{
    if (loaded.is_none() && !pad_tag) return nb::none();
    const npy_intp size[] = {shape.number, shape.filled};
    nb::object rows = new_array(numpy_type(NPY_UINT32), 2, size);
    const nb::object given = loaded.is_none() ? nb::object() : dense_array(loaded, numpy_type(NPY_UINT32));
    const std::vector<uint32_t> none(given ? 0 : shape.length), pads(filling.itemsize, pad_tag);
    for (int64_t row = 0; row < shape.number; row++) {
        const uint32_t* burst = given ? data_of<uint32_t>(given) + row * shape.length : none.data();
        lay_out(data_of<uint32_t>(rows) + row * shape.filled, burst, filling.has_pads ? pads.data() : burst, shape,
                filling);
    }
    return rows;
}

Ref<Source> load(Core& core, const Step& step, const Operand& target, const Buffer& buffer, const Bursts& source,
                 const Geometry& shape, const Filling& filling)
{
    static const std::vector<uint8_t> unset_pad(MOST_ELEMENT_BYTES, POISON_BYTE);
    const Fetched found = core.port->load(buffer, source, step);
    const bool is_pad_unset = filling.has_pads && filling.pad.is_none();
    const uint32_t pad_tag =
        is_pad_unset ? nb::cast<uint32_t>(IMPORTED("isa.dma", "pad_tag")(core.self, filling.issuing, step)) : 0;
    const uint8_t* pad = !filling.has_pads ? nullptr : is_pad_unset ? unset_pad.data() : data_of(filling.pad);
    PyArrayObject* array = as_array(found.data);
    const bool has_rows =
        PyArray_NDIM(array) == 2 && PyArray_DIM(array, 0) == shape.number && PyArray_STRIDE(array, 1) == 1;
    const nb::object data = has_rows ? found.data : dense_array(found.data);
    const int64_t pitch = has_rows ? PyArray_STRIDE(array, 0) : shape.length;
    for (int64_t row = 0; row < shape.number; row++) {
        const uint8_t* burst = data_of(data) + row * pitch;
        lay_out(target.bytes() + row * shape.dst_pitch, burst, pad ? pad : burst, shape, filling);
    }
    target.mark(tags_of_rows(found.tags, pad_tag, shape, filling));
    found.load->base = target.start + filling.left, found.load->length = shape.length,
    found.load->pitch = shape.dst_pitch;
    return found.load;
}

void copy_in(Core& core, const Value* operands, const Geometry& shape, std::string_view space, bool is_aligned,
             Filling filling)
{
    if (shape.is_empty()) return;
    const Pointer& dst = operands[DST].as_pointer("dst");
    const Operand target = core.operand("dst", dst, rows(shape.number, shape.dst_pitch, shape.filled), space);
    const Pointer& src = operands[SRC].as_pointer("src");
    const Bursts source = core.port->footprint("src", src.buffer, src.address, shape.length, shape.number,
                                               shape.src_pitch, is_aligned ? src.itemsize() : 1);
    filling.has_pads &= shape.filled != shape.length;
    if (filling.has_pads) {
        filling.pad = IMPORTED("isa.dma", "pad_bytes")(core.self, dst.dtype, filling.itemsize),
        filling.issuing = core.issuing;
    }
    core.issue(MTE2, {}, target, [=, &core, buffer = src.buffer](const Step& step) {
        return load(core, step, target, buffer, source, shape, filling);
    });
}

void copy_out(Core& core, const Value* operands, const Geometry& shape, bool is_aligned)
{
    if (shape.is_empty()) return;
    const Pointer& dst = operands[DST].as_pointer("dst");
    const Bursts footprint = core.port->footprint("dst", dst.buffer, dst.address, shape.length, shape.number,
                                                  shape.dst_pitch, is_aligned ? dst.itemsize() : 1);
    const Operand read =
        core.operand("src", operands[SRC].as_pointer("src"), rows(shape.number, shape.src_pitch, shape.filled));
    const Operand sent(read.buffer, read.start, rows(shape.number, shape.src_pitch, shape.length));
    core.issue(MTE3, read, {}, [&core, sent, to = core.port->destination(dst.buffer, footprint)](const Step& step) {
        core.port->store(to, step, sent.get(byte_type()), core.uninit_of(sent));
        return Ref<Source>();
    });
}

// The places of the byte copies' other operands.
enum { LEFT_PAD = LEN_BURST + 1, RIGHT_PAD, SRC_GAP, DST_GAP, BYTE_COPY_OPERANDS };

Body byte_copy_in(int64_t itemsize, const std::string& space, bool always_pads)
{
    const auto run = [=](Core& core, const Value* operands) {
        Geometry shape = in_bytes(operands, itemsize);
        const int64_t left = operands[LEFT_PAD].field("left_pad", BLOCK / itemsize);
        const int64_t right = operands[RIGHT_PAD].field("right_pad", BLOCK / itemsize);
        shape.filled = aligned(shape.length + itemsize * (left + right), BLOCK);
        shape.src_pitch += operands[SRC_GAP].field("src_gap", MOST_GAP);
        shape.dst_pitch = shape.filled + BLOCK * operands[DST_GAP].field("dst_gap", MOST_GAP);
        copy_in(core, operands, shape, space, false, {itemsize, itemsize * left, left || right || always_pads});
    };
    return {BYTE_COPY_OPERANDS, run};
}

Body byte_copy_out(int64_t itemsize)
{
    const auto run = [=](Core& core, const Value* operands) {
        Geometry shape = in_bytes(operands, itemsize);
        shape.filled = aligned(shape.length, BLOCK);
        shape.dst_pitch += operands[DST_GAP].field("dst_gap", MOST_GAP);
        shape.src_pitch = shape.filled + BLOCK * operands[SRC_GAP].field("src_gap", MOST_GAP);
        copy_out(core, operands, shape, false);
    };
    return {BYTE_COPY_OPERANDS, run};
}

void block_copy_in(Core& core, const Value* operands)
{
    copy_in(core, operands, in_blocks(operands + N_BURST), "ub", true, {});
}
void block_copy_out(Core& core, const Value* operands)
{
    copy_out(core, operands, in_blocks(operands + N_BURST), true);
}

} // namespace

void bind_copies(nb::module_& module)
{
    module.attr("block_copy_in") = Body{N_BURST + 4, block_copy_in};
    module.attr("block_copy_out") = Body{N_BURST + 4, block_copy_out};
    module.def("byte_copy_in", &byte_copy_in);
    module.def("byte_copy_out", &byte_copy_out);
    module.def("block_bursts", [](const nb::args& given) {
        Values<4> operands;
        for (size_t each = 0; each < 4; each++) operands.add().take(given.attr("__getitem__")(each));
        const Geometry shape = in_blocks(operands.data());
        return nb::make_tuple(shape.number, shape.length, shape.src_pitch, shape.dst_pitch);
    });
}

} // namespace engine
