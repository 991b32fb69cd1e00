"""A program's source, as the host's build and as the device's build must see it. Every line keeps its number.

As with the vendor's compiler, one source is compiled twice. For the host, the device's functions are left out, and a
kernel's body only hands its arguments to commsim. For the device, the host's code stays, since its launches are what
instantiates kernel templates, and the linker drops it. include/commsim/launches.h has what the inserted text names.
"""

import re
from collections.abc import Collection
from itertools import takewhile

from .on_demand import Passage
from .program_text import Declaration, ProgramText

_KINDS = ("__vector__", "__cube__", "__mix__")
_DEVICE_ONLY = ("__simd_vf__", "__simd_callee__", "__simt_vf__", "__simt_callee__")
_MARKS = frozenset(("__global__", "__aicore__", "__host__", *_KINDS))
_BY_RATIO = {(0, 1): "vector", (1, 0): "cube", (1, 1): "mix_1_1", (1, 2): "mix"}
_BY_TASK_TYPE = {
    "AIV_ONLY": "vector", "MIX_AIV_1_0": "vector", "AIC_ONLY": "cube", "MIX_AIC_1_0": "cube", "MIX_AIC_1_1": "mix_1_1",
    "MIX_AIC_1_2": "mix",
}  # fmt: skip
_RATIO = re.compile(r"(?:__mix__|core_ratio) \( (\d+) , (\d+) \)")
_TASK_TYPE = re.compile(r"__commsim_task_type < false , true , (?:\w* ?:: )*KERNEL_TYPE_(\w+)")
_TYPE_WORDS = frozenset(("bool", "char", "double", "float", "int", "long", "short", "signed", "unsigned", "void"))
_QUALIFIERS = re.compile(r"const|volatile|struct|enum|typename|__\w+__|__restrict")


def kept_marks(is_host: bool) -> list[str]:
    """The lines with which the preprocessor leaves in the text the words that decide a function's side."""
    names = [*sorted(_MARKS), *(_DEVICE_ONLY if is_host else ())]
    return [line for name in names for line in (f"#undef {name}", f"#define {name} {name}")]


def for_host(passages: Collection[Passage], source: str) -> str:
    text, dropped, kept = ProgramText(passages), set[str](), set[str]()
    declarations = list(text.declarations())
    for each in filter(lambda each: each.parameters, declarations):
        head = _head(text, each)
        if "__global__" in head and each.body:
            quoted = re.sub(r'(["\\])', r"\\\1", source)
            arguments = "".join(f", {name}{dots}" for name, dots in _name_parameters(text, each))
            stub = f'{{ struct commsim_kernel {{}}; ::commsim::host::launch<commsim_kernel>("{quoted}"{arguments}); }}'
            text.replace(each.body, each.end, stub)
        if _is_devices(head) and head.isdisjoint(("__global__", "constexpr")):
            text.replace(each.start, each.end)
            dropped.add(text.name(each))
        else:
            kept.add(text.name(each))
    for each in declarations:
        match text.words[each.start : each.end] if not each.parameters else []:
            case ["using", *path, "::", name] if name in dropped - kept and "=" not in path:
                text.replace(each.start, each.end)
    return _plain(text, (*_MARKS, *_DEVICE_ONLY))


def for_device(passages: Collection[Passage], host_variables: Collection[str] = ()) -> str:
    text = ProgramText(passages)
    _put_off_constructors(text, host_variables)
    functions = [each for each in text.declarations() if each.parameters]
    for each in functions:
        if "__global__" in _head(text, each) and each.body:
            types = ", ".join(f"decltype({name}){dots}" for name, dots in _name_parameters(text, each))
            caller = f"commsim_{_kind(text, each)} __attribute__((__used__)) = ::commsim::call_kernel<{types}>"
            text.insert_after(each.body, f" static constexpr ::commsim::KernelCaller {caller};")
    _rename_host_functions(text, functions)
    return _plain(text, _MARKS)


def _head(text: ProgramText, function: Declaration) -> set[str]:
    words = {text.words[place] for place in text.outermost(function.start, function.body or function.end)}
    before = "".join(text.words[function.start : function.parameters])
    return words | {"__aicore__"} if "[aicore]" in before else words


def _is_devices(head: set[str]) -> bool:
    return "__host__" not in head and not head.isdisjoint((*_MARKS, *_DEVICE_ONLY))


def _kind(text: ProgramText, kernel: Declaration) -> str:
    """Of its launches, or `unmarked`."""
    head = text.words[kernel.start : kernel.body]
    if ratio := _RATIO.search(" ".join(head)):
        return _BY_RATIO.get((int(ratio[1]), int(ratio[2])), f"mix_{ratio[1]}_{ratio[2]}")
    if task := _TASK_TYPE.search(" ".join(text.words[kernel.body : kernel.end])):
        return _BY_TASK_TYPE.get(task[1], "unmarked")
    return next((mark.strip("_") for mark in _KINDS if mark in head), "unmarked")


def _name_parameters(text: ProgramText, kernel: Declaration) -> list[tuple[str, str]]:
    """Each parameter's name, with `...` for a pack. One that has no name is given one."""
    end, names = text.partner(kernel.parameters), list[tuple[str, str]]()
    commas = [place for place in text.outermost(kernel.parameters + 1, end) if text.words[place] == ","]
    for before, after in zip([kernel.parameters, *commas], [*commas, end], strict=True):
        after = next((at for at in text.outermost(before + 1, after) if text.words[at] in ("=", "[")), after)
        words = text.words[before + 1 : after]
        if words in ([], ["void"]):
            continue
        name, has_type = words[-1], not all(map(_QUALIFIERS.fullmatch, words[:-1])) and words[-2] != "::"
        if not has_type or not name.isidentifier() or name in _TYPE_WORDS or _QUALIFIERS.fullmatch(name):
            text.insert_after(after - 1, f" {(name := f'commsim_argument{len(names)}')}")
        names.append((name, "..." * ("." in words[-2:])))
    return names


def _put_off_constructors(text: ProgramText, variables: Collection[str]) -> None:
    """A `thread_local` variable is constructed at its first use, which for one of the host's never comes."""
    for each in text.declarations() if variables else ():
        words = [text.words[place] for place in text.outermost(each.start, each.end)]
        head = list(takewhile(lambda word: word not in ("=", "("), words))
        is_variable = not each.body and {"template", "using", "typedef", "namespace", "thread_local"}.isdisjoint(head)
        if is_variable and ("static" in head or not each.is_member) and not {*head}.isdisjoint(variables):
            text.insert_before(each.start + 2 * (head[:2] == ["extern", '"C"']), " thread_local ")


def _rename_host_functions(text: ProgramText, functions: list[Declaration]) -> None:
    """A library may declare one function for the host and another of the same name for the device."""
    heads = {each: _head(text, each) for each in functions}
    devices = [each for each in functions if _is_devices(heads[each])]
    free = [each for each in functions if not each.is_member and "__global__" not in heads[each]]
    hosts = [each for each in free if heads[each].isdisjoint((*_MARKS, "constexpr", "inline", "template"))]
    clashes = {*map(text.name, hosts)} & {text.name(each) for each in free if _is_devices(heads[each])}
    for before, after in zip([-1, *(each.end for each in devices)], [*devices, None], strict=True) if clashes else ():
        for place in range(before + 1, after.start if after else len(text.words)):
            if text.words[place] in clashes and text.words[place] != "operator":
                text.insert_after(place, "_of_host")


def _plain(text: ProgramText, marks: Collection[str]) -> str:
    """As standard C++."""
    for place, word in enumerate(text.words):
        if word in marks:
            has_ratio = word == "__mix__" and text.word(place + 1) == "("
            text.replace(place, text.partner(place + 1) if has_ratio else place)
        elif word == "<<" and text.word(place + 1) == "<" and text.word(place - 1) != "operator":
            _rewrite_launch(text, place)
    return text.edited()


def _rewrite_launch(text: ProgramText, opening: int) -> None:
    """`k<<<shape>>>(arguments)` becomes `(configure(shape), k(arguments))`. The compiler refuses any other form."""
    closing = opening + 2
    while text.word(closing) not in ("", ";") and text.words[closing : closing + 4] != [">", ">", ">", "("]:
        closing = max(text.partner(closing), closing) + 1
    if text.word(closing) == ">":
        shape = text.spelled(opening + 2, closing - 1)
        text.insert_before(_callee_start(text, opening - 1), f"(::commsim::host::configure({shape}), ")
        text.replace(opening, closing + 2)
        text.insert_after(text.partner(closing + 3), ")")


def _callee_start(text: ProgramText, place: int) -> int:
    """The first token of the expression that ends at `place`, such as `ops::add<T, (N > 1)>` or `table[i]`."""
    angles = 0
    while place > 0:
        word, place = text.words[place], min(text.partner(place), place)
        angles += (word == ">") - (word == "<")
        if angles <= 0 and word not in ("<", "]", "::", ".", "->", "template"):
            if text.word(place - 1) not in ("::", ".", "->", "template"):
                break
        elif word == "::" and not angles and not _ends_scope(text.word(place - 1)):
            break
        place -= 1
    return place


def _ends_scope(word: str) -> bool:
    return word == ">" or (word.isidentifier() and word not in ("return", "else", "do"))
