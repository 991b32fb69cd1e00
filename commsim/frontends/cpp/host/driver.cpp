// The main program of an operator's host half: `host COMMAND OPERATOR`, where COMMAND is describe, infer or tile.
//
// It reads a request as requests.py writes it, and prints one JSON object. Whatever the operator prints goes to stderr.
#include <execinfo.h>
#include <signal.h>
#include <unistd.h>

#include <cmath>

#include "cann/log_levels.h"
#include "cann/op_def.h"
#include "cann/template_keys.h"
#include "cann/tiling_data.h"

using namespace commsim::host;
using std::string;
using std::to_string;

string ops::OpAttrDef::json(float value)
{
    char text[32];
    snprintf(text, sizeof text, "%.9g", value);
    return std::isnan(value) ? "NaN" : !std::isinf(value) ? text : value > 0 ? "Infinity" : "-Infinity";
}

string ops::OpAttrDef::json(const string& value)
{
    string text = "\"";
    for (unsigned char each : value) {
        char escaped[8];
        snprintf(escaped, sizeof escaped, each < ' ' || each == '"' || each == '\\' ? "\\u%04x" : "%c", each);
        text += escaped;
    }
    return text + '"';
}

void commsim::host::log_error(const char* file, int line, const char* format, ...)
{
    va_list values;
    va_start(values, format);
    printf("[ERROR] %s:%d: ", file, line);
    vprintf(format, values);
    puts("");
    va_end(values);
}

namespace {

bool allows(const KeyParameter& parameter, uint64_t value)
{
    const auto choices = parameter.Choices();
    return std::count(choices.begin(), choices.end(), value);
}

// Takes the tiling struct and the kind of core from the first selection that allows these values.
bool select(const std::map<string, uint64_t>& values, TemplateArguments& arguments)
{
    for (const auto& selection : key_selections()) {
        TemplateArguments chosen = arguments;
        bool fits = true;
        for (const auto& [parameter, text] : selection) {
            if (values.count(parameter.name)) fits = fits && allows(parameter, values.at(parameter.name));
            else if (parameter.name == "cores") chosen.cores = parameter.declared.at(0);
            else if (parameter.name == "struct") chosen.tiling_struct = text;
        }
        if (fits) return arguments = chosen, true;
    }
    return key_selections().empty();
}

} // namespace

uint64_t commsim::host::encode_key(const std::vector<KeyParameter>& parameters, const std::vector<uint64_t>& values)
{
    if (values.size() != parameters.size()) {
        printf("[ERROR] the tiling key has %zu parameters, but is given %zu\n", parameters.size(), values.size());
        return INVALID_TILING_KEY;
    }
    TemplateArguments arguments;
    std::map<string, uint64_t> by_name;
    uint64_t key = 0, shift = 0;
    for (size_t i = 0; i < values.size(); shift += parameters[i++].bits) {
        const KeyParameter& parameter = parameters[i];
        const auto choices = parameter.Choices();
        const bool follows_tensor = parameter.kind == KeyParameter::TYPE && choices.at(0) >= ASCENDC_TPL_INPUT_BIAS;
        if (!follows_tensor && !allows(parameter, values[i])) {
            printf("[ERROR] the tiling key does not declare %s = %lu\n", parameter.name.c_str(), values[i]);
            return INVALID_TILING_KEY;
        }
        const uint64_t place = std::find(choices.begin(), choices.end(), values[i]) - choices.begin();
        key |= (parameter.kind == KeyParameter::LISTED ? place : values[i]) << shift;
        if (!follows_tensor) by_name[parameter.name] = values[i];
        if (parameter.kind == KeyParameter::CORES) arguments.cores = values[i];
        arguments.values.emplace_back(parameter.kind, values[i]);
    }
    if (!select(by_name, arguments)) {
        puts("[ERROR] no ASCENDC_TPL_ARGS_SEL allows the values of this tiling key");
        return INVALID_TILING_KEY;
    }
    template_arguments[key] = arguments;
    return key;
}

namespace {

string quote(const string& text) { return ops::OpAttrDef::json(text); }
string truth(bool value) { return ops::OpAttrDef::json(value); }

template <typename Items, typename Show>
string array(const Items& items, Show show)
{
    string text;
    for (const auto& item : items) text += (text.empty() ? "" : ",") + show(item);
    return "[" + text + "]";
}

string number(int64_t value) { return to_string(value); }

string object(std::initializer_list<std::pair<string, string>> members)
{
    string text = array(members, [](const auto& member) { return quote(member.first) + ":" + member.second; });
    return "{" + text.substr(1, text.size() - 2) + "}";
}

int64_t read_number()
{
    int64_t value;
    if (fread(&value, sizeof value, 1, stdin) != 1) _exit(3);
    return value;
}

string read_bytes()
{
    string bytes(read_number(), '\0');
    if (fread(bytes.data(), 1, bytes.size(), stdin) != bytes.size()) _exit(3);
    return bytes;
}

void read_tensors(Tensors& tensors)
{
    for (int64_t parameters = read_number(); parameters--;) {
        tensors.parameters.push_back({tensors.all.size(), static_cast<size_t>(read_number())});
        for (size_t count = tensors.parameters.back().count; count--;) {
            gert::Tensor& tensor = tensors.all.emplace_back();
            tensor.type = ge::DataType(read_number());
            for (int64_t dims = read_number(); dims--;) tensor.shape.MutableOriginShape().AppendDim(read_number());
            tensor.shape.MutableStorageShape() = tensor.GetOriginShape();
            tensor.data = read_bytes();
        }
    }
}

gert::ContinuousVector read_list() { return {static_cast<size_t>(read_number()), (new string(read_bytes()))->data()}; }

// By how deeply its lists are nested.
const void* read_attribute()
{
    const int64_t depth = read_number();
    if (depth == 0) return (new string(read_bytes()))->data();
    if (depth == 1) return new gert::ContinuousVector(read_list());
    auto* lists = new gert::ContinuousVectorVector;
    for (int64_t rows = read_number(); rows--;) lists->rows.push_back(read_list());
    return lists;
}

void read_request()
{
    for (int64_t count = read_number(); count--;) {
        const string section = read_bytes(), key = read_bytes();
        platform.sections[section][key] = read_bytes();
    }
    for (int64_t count = read_number(); count--;) {
        const string group = read_bytes();
        group_sizes[group] = read_number();
    }
    read_tensors(node.inputs);
    read_tensors(node.outputs);
    for (int64_t count = read_number(); count--;) node.attributes.values.push_back(read_attribute());
}

string describe_parameter(const ops::OpParamDef& each)
{
    return object({{"name", quote(each.name)}, {"is_optional", truth(each.option != ops::REQUIRED)},
                   {"is_list", truth(each.option == ops::DYNAMIC)}, {"types", array(each.types, number)},
                   {"is_free", truth(each.is_free)}, {"is_by_value", truth(each.is_by_value)},
                   {"type_from", quote(each.type_from)}, {"shape_from", quote(each.shape_from)},
                   {"initial", each.initial}});
}

string describe_chip(const std::pair<string, ops::OpAICoreConfig>& chip)
{
    auto [name, config] = chip;
    return object({{"name", quote(name)}, {"inputs", array(config.inputs, describe_parameter)},
                   {"outputs", array(config.outputs, describe_parameter)},
                   {"file", quote(config.settings["opFile.value"])},
                   {"entry", quote(config.settings["opInterface.value"])}});
}

string describe_attribute(const ops::OpAttrDef& each)
{
    return object({{"name", quote(each.name)}, {"kind", quote(each.kind)}, {"default", each.fallback},
                   {"is_optional", truth(each.option != ops::REQUIRED)}});
}

string describe(const ops::OpDef& definition, const Functions& functions)
{
    return object({{"name", quote(node.type)}, {"inputs", array(definition.common.inputs, describe_parameter)},
                   {"outputs", array(definition.common.outputs, describe_parameter)},
                   {"attributes", array(definition.attributes, describe_attribute)},
                   {"chips", array(definition.core.chips, describe_chip)},
                   {"groups", array(definition.communication.groups, quote)},
                   {"inputs_by_value", array(functions.inputs_by_value, number)},
                   {"infers_shapes", truth(functions.infer_shape)}, {"has_tiling", truth(functions.tiling)}});
}

string infer(const Functions& functions)
{
    gert::InferShapeContext shapes;
    gert::InferDataTypeContext types;
    if (functions.infer_types && functions.infer_types(&types)) return "null";
    if (functions.infer_shape && functions.infer_shape(&shapes)) return "null";
    return array(node.outputs.all, [](const gert::Tensor& each) {
        const gert::Shape& shape = each.GetOriginShape();
        return "[" + number(each.type) + "," + array(std::vector(&shape[0], &shape[shape.GetDimNum()]), number) + "]";
    });
}

string tile(const Functions& functions)
{
    gert::TilingParseContext parsing;
    gert::TilingContext context;
    if (functions.parse && (node.compile_info = functions.new_compile_info(), functions.parse(&parsing))) return "null";
    if (functions.tiling(&context) || node.key == INVALID_TILING_KEY) return "null";

    std::vector<std::pair<string, string>> structs;
    for (const auto& [name, make] : tiling_classes()) {
        if (name.rfind(node.type, 0) == 0) make()->Declare(structs);
    }
    string struct_name = template_arguments[node.key].tiling_struct;
    for (const string& name : {node.type + "_" + to_string(node.key), node.type}) {
        if (struct_name.empty() && tiling_classes().count(name))
            struct_name = tiling_classes()[name]()->GetTilingClassName();
    }
    const auto* data = static_cast<const unsigned char*>(node.data.GetData());
    const auto declaration = [](const auto& each) { return "[" + quote(each.first) + "," + quote(each.second) + "]"; };
    const auto argument = [](const auto& each) {
        return "[" + truth(each.first == KeyParameter::TYPE) + "," + to_string(each.second) + "]";
    };
    return object(
        {{"key", to_string(node.key)},
         {"blocks", to_string(node.blocks)},
         {"workspace", to_string(node.workspace_count ? node.workspaces[0] : 0)},
         {"data", array(std::vector(data, data + std::min(node.data.GetDataSize(), node.data.GetCapacity())), number)},
         {"structs", array(structs, declaration)},
         {"struct_name", quote(struct_name)},
         {"template_arguments", array(template_arguments[node.key].values, argument)},
         {"task_type", number(template_arguments[node.key].cores)}});
}

void print_stack()
{
    void* frames[64];
    printf("\n[STACK]");
    for (int i = 0, count = backtrace(frames, 64); i < count; i++) printf(" %p", frames[i]);
    puts("");
}

void on_crash(int number)
{
    printf("\n[CRASH] %s", number == SIGALRM ? "it does not end" : strsignal(number));
    print_stack();
    _exit(1);
}

void watch_for_crashes()
{
    constexpr int PATIENCE_SECONDS = 60;
    static char spare[1 << 16];
    const stack_t stack{spare, 0, sizeof spare};
    sigaltstack(&stack, nullptr);
    struct sigaction action {};
    action.sa_handler = on_crash;
    action.sa_flags = SA_ONSTACK;
    for (int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGALRM}) sigaction(number, &action, nullptr);
    alarm(PATIENCE_SECONDS);
}

} // namespace

// Stands for each function that nothing defines; see linking.py.
extern "C" void commsim_undefined(const char* symbol)
{
    printf("\n[UNDEFINED] %s", symbol);
    print_stack();
    _exit(1);
}

int main(int, char** arguments)
{
    FILE* answer = fdopen(dup(STDOUT_FILENO), "w");
    dup2(STDERR_FILENO, STDOUT_FILENO);
    setvbuf(stdout, nullptr, _IONBF, 0);
    watch_for_crashes();
    const string command = arguments[1];
    node.type = arguments[2];
    if (command != "describe") read_request();
    if (!definition_of(node.type)) return fputs("null", answer), 0;
    const ops::OpDef& definition = *definition_of(node.type)(); // which may attach functions too
    const Functions& functions = functions_of(node.type);
    fputs((command == "describe" ? describe(definition, functions) : (command == "infer" ? infer : tile)(functions))
              .c_str(),
          answer);
}
