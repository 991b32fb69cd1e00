// The engine's side of the calls that a C++ kernel makes. frontends/cpp/runtime.h is the other side.
#include "cpp/scalars.h"
#include "isa/instruction.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace engine {
namespace {

// As in frontends/cpp/wire.py.
constexpr size_t MOST_OPERANDS = 28;
constexpr int64_t LOAD = -1, STORE = -2, DOUBLE = 'f' << 8 | 8;
struct Mailbox {
    int64_t call, frame, stack_low, stack_high, bits[MOST_OPERANDS], types[MOST_OPERANDS];
};

// How an operand is read from its two words.
struct Decoder {
    enum Kind { INTEGER, NUMBER, ADDRESS, PIPE, BY_PYTHON } kind;
    std::string space;
    nb::object function; // it takes the core's services and the two words
};

struct Call {
    nb::object function;
    const Instruction* instruction; // `function`, if it is one
    bool is_service;
    std::vector<Decoder> operands;
};

// All that C++ can call, by number.
struct Calls {
    tsl::robin_map<int64_t, nb::object> elements; // by their codes
    std::vector<nb::object> pipes;                // by their numbers
    std::vector<Call> all{};
};

class Execution {
public:
    Execution(nb::handle self, Core& core, const Calls& calls, Position& position, Addresses& addresses,
              Scalars& scalars, uintptr_t mailbox)
        : self_(self),
          core_(core),
          calls_(calls),
          position_(position),
          addresses_(addresses),
          scalars_(scalars),
          mailbox_(*reinterpret_cast<Mailbox*>(mailbox))
    {
    }

    // Runs a kernel through `commsim_run`, which is at `entry`.
    void run(uintptr_t entry, int kernel, const nb::bytes& arguments, bool is_mixed, nb::handle services,
             const nb::list& constructions)
    {
        using Run = void (*)(int, const char*, int (*)(void*), void*, uint64_t, bool, bool);
        services_ = services, constructions_ = constructions;
        reinterpret_cast<Run>(entry)(kernel, arguments.c_str(), answer_safely, this, addresses_.local_base,
                                     core_.is_cube, is_mixed);
        position_.stack.is_new = false;
    }

private:
    // No exception can pass through the kernel's frames. So it is kept, and the runtime leaves the kernel.
    static int answer_safely(void* context) noexcept
    {
        auto& execution = *static_cast<Execution*>(context);
        if (guarded([&] { execution.answer(); })) return 0;
        const nb::python_error error;
        if (error.traceback()) PyException_SetTraceback(error.value().ptr(), error.traceback().ptr());
        if (!guarded([&] { execution.self_.attr("failed")(error.value()); })) PyErr_Clear();
        return 1;
    }

    void answer()
    {
        // Other cores may run at any time, and they share the mailbox.
        const int64_t number = mailbox_.call;
        const Call* call = number == LOAD || number == STORE ? nullptr : &calls_.all.at(number);
        const size_t count = call ? call->operands.size() : 3;
        int64_t bits[MOST_OPERANDS], types[MOST_OPERANDS];
        std::copy_n(mailbox_.bits, count, bits), std::copy_n(mailbox_.types, count, types);
        position_.frame = mailbox_.frame, position_.stack = {mailbox_.stack_low, mailbox_.stack_high, true};
        const bool was_constructing = is_constructing();
        if (was_constructing) self_.attr("collect_constructions")();
        nb::object result;
        if (call) {
            scalars_.settle();
            result = make(*call, bits, types);
        } else {
            const auto kind = static_cast<AccessKind>(bits[2]);
            number == LOAD ? scalars_.load(bits[0], bits[1], kind) : scalars_.store(bits[0], bits[1], kind);
            if (was_constructing) self_.attr("announce")(bits[0], bits[1], number == STORE);
        }
        if (std::exchange(core_.has_given_way, false) || is_constructing()) self_.attr(NAME("resume"))();
        if (!result || result.is_none()) return;
        mailbox_.bits[0] = static_cast<int64_t>(PyLong_AsUnsignedLongLongMask(result.ptr()));
        if (PyErr_Occurred()) throw nb::python_error();
    }

    nb::object make(const Call& call, const int64_t* bits, const int64_t* types)
    {
        const size_t count = call.operands.size();
        Values<MOST_OPERANDS> values;
        for (size_t each = 0; each < count; each++) decode(call.operands[each], bits[each], types[each], values.add());
        if (call.instruction) return call.instruction->call(core_, values.data(), count);
        const nb::object arguments = checked(PyTuple_New(static_cast<Py_ssize_t>(call.is_service + count)));
        if (call.is_service) PyTuple_SET_ITEM(arguments.ptr(), 0, services_.inc_ref().ptr());
        for (size_t each = 0; each < count; each++)
            PyTuple_SET_ITEM(arguments.ptr(), call.is_service + each, values.data()[each].boxed().release().ptr());
        return checked(PyObject_CallObject(call.function.ptr(), arguments.ptr()));
    }

    void decode(const Decoder& decoder, int64_t bits, int64_t type, Value& value)
    {
        const auto low = static_cast<uint64_t>(bits);
        if (decoder.kind == Decoder::BY_PYTHON) {
            value.take(decoder.function(services_, bits, type));
        } else if (decoder.kind == Decoder::ADDRESS) {
            const nb::handle dtype = calls_.elements.at(type);
            value.kind = Value::POINTER, value.pointer = addresses_.operand(low, dtype, decoder.space);
        } else if (decoder.kind == Decoder::NUMBER && type == DOUBLE) {
            value.kind = Value::REAL;
            std::memcpy(&value.real, &bits, sizeof bits);
        } else {
            value.kind = Value::INTEGER, value.integer = static_cast<Wide>(static_cast<__uint128_t>(type) << 64 | low);
            if (decoder.kind == Decoder::PIPE && low < calls_.pipes.size()) value.object = calls_.pipes[low];
        }
    }

    bool is_constructing() const { return PyList_GET_SIZE(constructions_.ptr()); }

    nb::handle self_, services_, constructions_;
    Core& core_;
    const Calls& calls_;
    Position& position_;
    Addresses& addresses_;
    Scalars& scalars_;
    Mailbox& mailbox_;
};

void bind_calls(nb::module_& module)
{
    nb::enum_<Decoder::Kind>(module, "Decoding")
        .value("INTEGER", Decoder::INTEGER)
        .value("NUMBER", Decoder::NUMBER)
        .value("ADDRESS", Decoder::ADDRESS)
        .value("PIPE", Decoder::PIPE)
        .value("BY_PYTHON", Decoder::BY_PYTHON);
    nb::class_<Calls>(module, "Calls")
        .def("__init__",
             [](Calls* calls, const nb::dict& elements, std::vector<nb::object> pipes) {
                 new (calls) Calls{{}, std::move(pipes)};
                 for (const auto& [code, dtype] : elements) calls->elements[integer_of(code)] = nb::borrow(dtype);
             })
        .def("add", [](Calls& calls, const nb::object& function, bool is_service, const nb::list& decoders) {
            if (decoders.size() > MOST_OPERANDS) throw nb::value_error("too many operands");
            const auto* instruction =
                nb::isinstance<Instruction>(function) ? &nb::cast<Instruction&>(function) : nullptr;
            Call& call = calls.all.emplace_back(Call{function, instruction, is_service, {}});
            for (const nb::handle each : decoders) {
                call.operands.push_back({nb::cast<Decoder::Kind>(each[0]), nb::cast<std::string>(each[1]), each[2]});
            }
        });
    nb::class_<Execution>(module, "Execution")
        .def("__init__",
             [](nb::pointer_and_handle<Execution> self, Core& core, const Calls& calls, Position& position,
                Addresses& addresses, Scalars& scalars, uintptr_t mailbox) {
                 new (self.p) Execution(self.h, core, calls, position, addresses, scalars, mailbox);
             })
        .def("enter", &Execution::run);
}

void bind_addresses(nb::module_& module)
{
    nb::class_<LookedUp>(module, "LookedUp").def(nb::init<>());
    nb::class_<Addresses>(module, "Addresses")
        .def("__init__",
             [](nb::pointer_and_handle<Addresses> self, Core& core, const Ref<LookedUp>& met, nb::object name_at,
                int64_t local_base, Range aliased, int64_t to_buffer) {
                 new (self.p) Addresses(self.h, core, met, std::move(name_at), local_base, aliased, to_buffer);
             })
        .def("allocate", &Addresses::allocate, "space"_a, "start"_a, "size"_a, "is_static"_a = false)
        .def_ro("local_base", &Addresses::local_base)
        .def_ro("allocations", &Addresses::allocations)
        .def_rw("may_be_null", &Addresses::may_be_null)
        .def(
            "pointer",
            [](Addresses& addresses, Wide address, nb::handle dtype, bool is_load) {
                return addresses.pointer(address, dtype, "", is_load).boxed();
            },
            "address"_a, "dtype"_a, "is_load"_a = false)
        .def("operand", [](Addresses& addresses, Wide address, nb::handle dtype,
                           const std::string& space) { return addresses.operand(address, dtype, space).boxed(); })
        .def("unmarked", &Addresses::unmarked)
        .def("number_of", &Addresses::number_of)
        .def("expose_tensor", &Addresses::expose)
        .def("forget_exposed", [](Addresses& addresses) { addresses.exposed.clear(); });
    nb::class_<Position, Locator>(module, "Position")
        .def(nb::init<nb::object, const Ref<LookedUp>&>())
        .def_ro("sites", &Position::sites)
        .def_rw("frame", &Position::frame)
        .def("stack", [](const Position& self) { return Range(self.stack.low, self.stack.high); })
        .def("take_stack", [](Position& self) -> nb::object {
            const auto stack = self.stack.take();
            return stack ? nb::object(nb::bytes(stack->data(), stack->size())) : nb::none();
        });
    nb::class_<Scalars>(module, "Scalars")
        .def(nb::init<Core&, Addresses&, Position&, Hazards&, Arena&, nb::set>())
        .def("settle", &Scalars::settle)
        .def("held", [](Scalars& scalars, const Pointer& pointer, int64_t size) {
            const std::string data = scalars.held(pointer, size, AccessKind::BYTES);
            return nb::bytes(data.data(), data.size());
        });
    nb::class_<Scratch>(module, "Scratch")
        .def_static("of_process", &Scratch::of_process, nb::rv_policy::reference)
        .def_prop_ro("pages", &Scratch::pages)
        .def("cover", [](Scratch& scratch, uint64_t address, uint64_t size) { scratch.at(address, size); })
        .def("set_usable", &Scratch::set_usable)
        .def("unmap_all", &Scratch::unmap_all);
}

} // namespace

void bind_cpp_kernels(nb::module_& module)
{
    bind_addresses(module);
    bind_calls(module);
}

} // namespace engine
