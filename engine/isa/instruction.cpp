#include "isa/instruction.h"

namespace engine {

void Instruction::begin(Core& core) const
{
    core.issuing = issuing;
    if (!check_chip_.is_none()) check_chip_(core.self);
}

nb::object Instruction::call(nb::handle operands, PyObject* named) const
{
    const nb::object actor = is_hardware_ ? Core::issuing_core() : Core::current_actor();
    Core* core = compiled_ ? &Core::of(actor) : Core::in(actor);
    if (core) begin(*core);
    if (!compiled_) return run_python(actor, operands, named);
    const bool is_in_order = !named && nb::len(operands) == compiled_->operands;
    const nb::object all =
        is_in_order ? nb::borrow(operands) : checked(PyObject_Call(bind_.ptr(), operands.ptr(), named));
    if (nb::len(all) != compiled_->operands) throw nb::type_error("a definition and its body have different operands");
    Values<Body::MOST_OPERANDS> values;
    for (const nb::handle each : nb::borrow<nb::tuple>(all)) values.add().take(each);
    compiled_->run(*core, values.data());
    core->issuing = nb::borrow(no_instruction());
    return nb::none();
}

nb::object Instruction::call(Core& core, const Value* operands, size_t count) const
{
    core.count_instruction();
    begin(core);
    if (compiled_ && count == compiled_->operands) {
        compiled_->run(core, operands);
        core.issuing = nb::borrow(no_instruction());
        return nb::none();
    }
    const nb::object boxed = checked(PyTuple_New(static_cast<Py_ssize_t>(count)));
    for (size_t each = 0; each < count; each++)
        PyTuple_SET_ITEM(boxed.ptr(), each, operands[each].boxed().release().ptr());
    return run_python(core.self, boxed, nullptr);
}

nb::object Instruction::run_python(nb::handle actor, nb::handle operands, PyObject* named) const
{
    const nb::object method = checked(PyMethod_New(body_.ptr(), actor.ptr()));
    nb::object result = checked(PyObject_Call(method.ptr(), operands.ptr(), named));
    if (issues_ && !result.is_none()) Core::of(actor).issue(std::exchange(result, nb::none()));
    if (Core* core = Core::in(actor)) core->issuing = nb::borrow(no_instruction());
    return result;
}

namespace {

PyObject* call_from_python(PyObject* self, PyObject* operands, PyObject* named) noexcept
{
    PyObject* result = nullptr;
    guarded([&] { result = nb::inst_ptr<Instruction>(self)->call(operands, named).release().ptr(); });
    return result;
}

} // namespace

void bind_instruction(nb::module_& module)
{
    static PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(call_from_python)}, {}};
    nb::class_<Instruction>(module, "Instruction", nb::type_slots(slots))
        .def(nb::init<nb::handle, nb::handle, nb::handle, bool, bool>(), "body"_a, "bind"_a.none(),
             "check_chip"_a.none(), "is_hardware"_a, "issues"_a)
        .def_rw("issuing", &Instruction::issuing);
    nb::class_<Body>(module, "Body").def("__call__", [](const Body& body, Core& core, const nb::args& operands) {
        if (operands.size() != body.operands) throw nb::type_error("wrong number of operands");
        Values<Body::MOST_OPERANDS> values;
        for (const nb::handle each : operands) values.add().take(each);
        body.run(core, values.data());
    });
}

} // namespace engine
