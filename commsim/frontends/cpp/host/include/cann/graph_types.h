// Statuses, element types and formats. The numbers are the vendor's, since tiling data and keys carry them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "commsim_tensor_types.h" // generated from tensor_types.py

namespace ge {

using char_t = char;
using float32_t = float;
using float64_t = double;
using graphStatus = uint32_t;
using Status = uint32_t;
using std::string;

constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xFFFFFFFF, GRAPH_PARAM_INVALID = 50331649;
constexpr Status SUCCESS = 0, FAILED = 0xFFFFFFFF, PARAM_INVALID = 1343225857;
constexpr int64_t UNKNOWN_DIM = -1, UNKNOWN_DIM_NUM = -2;
const std::vector<int64_t> UNKNOWN_SHAPE = {UNKNOWN_DIM}, UNKNOWN_RANK = {UNKNOWN_DIM_NUM};

#define COMMSIM_MEMBER(name, number, ...) name = number,
enum DataType { COMMSIM_DATA_TYPES(COMMSIM_MEMBER) DT_MAX };
enum Format { COMMSIM_FORMATS(COMMSIM_MEMBER) FORMAT_MAX = 0xFF };
#undef COMMSIM_MEMBER

// A type of fewer than 8 bits reports this much more than its bits.
constexpr uint32_t kDataTypeSizeBitOffset = 1000;

inline int GetSizeByDataType(DataType type)
{
#define COMMSIM_SIZE(name, number, bits) \
    if (type == name) return !bits ? -1 : bits % 8 ? kDataTypeSizeBitOffset + bits : bits / 8;
    COMMSIM_DATA_TYPES(COMMSIM_SIZE)
#undef COMMSIM_SIZE
    return -1;
}

inline int64_t GetSizeInBytes(int64_t count, DataType type)
{
    const int size = GetSizeByDataType(type), bits = size - static_cast<int>(kDataTypeSizeBitOffset);
    if (size < 0 || count < 0) return -1;
    return bits > 0 ? (count * bits + 7) / 8 : count * size;
}

inline int32_t GetPrimaryFormat(int32_t format) { return format & 0xFF; }
inline int32_t GetSubFormat(int32_t format) { return format >> 8 & 0xFFFF; }
inline bool HasSubFormat(int32_t format) { return GetSubFormat(format); }

inline const char* GetFormatName(Format format)
{
#define COMMSIM_NAME(name, ...) if (format == name) return #name + sizeof "FORMAT";
    COMMSIM_FORMATS(COMMSIM_NAME)
#undef COMMSIM_NAME
    return "RESERVED";
}

class AscendString {
public:
    AscendString(const char* text = "") : text(text ? text : "") {}
    const char* GetString() const { return text.c_str(); }
    size_t GetLength() const { return text.size(); }
    bool operator==(const AscendString& other) const { return text == other.text; }
    bool operator!=(const AscendString& other) const { return text != other.text; }
    bool operator<(const AscendString& other) const { return text < other.text; }

private:
    std::string text;
};

struct TypeUtils {
    static std::string DataTypeToSerialString(DataType type)
    {
#define COMMSIM_NAME(name, ...) if (type == name) return type == DT_BF16 ? "DT_BFLOAT16" : #name;
        COMMSIM_DATA_TYPES(COMMSIM_NAME)
#undef COMMSIM_NAME
        return "UNDEFINED";
    }
    static std::string FormatToSerialString(Format format) { return GetFormatName(format); }
    static AscendString DataTypeToAscendString(DataType type) { return DataTypeToSerialString(type).c_str(); }
    static AscendString FormatToAscendString(Format format) { return GetFormatName(format); }
    static bool GetDataTypeLength(DataType type, uint32_t& length)
    {
        length = GetSizeByDataType(type);
        return GetSizeByDataType(type) > 0;
    }
};

// The shape that the tiling functions of the high-level APIs take.
class Shape {
public:
    Shape() = default;
    explicit Shape(const std::vector<int64_t>& dims) : dims(dims) {}
    size_t GetDimNum() const { return dims.size(); }
    int64_t GetDim(size_t index) const { return index < dims.size() ? dims[index] : 0; }
    std::vector<int64_t> GetDims() const { return dims; }
    graphStatus SetDim(size_t index, int64_t size)
    {
        if (index >= dims.size()) return GRAPH_FAILED;
        dims[index] = size;
        return GRAPH_SUCCESS;
    }
    int64_t GetShapeSize() const
    {
        int64_t size = !dims.empty();
        for (int64_t each : dims) size *= each;
        return size;
    }

private:
    std::vector<int64_t> dims;
};

class Operator; // the graph engine's view of a node, which only its callbacks get

} // namespace ge
