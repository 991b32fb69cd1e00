#include "machine/gm_port.h"

namespace engine {
namespace {

constexpr int CACHE_HIT = 1, AT_KERNEL_END = 1; // details of records

template <typename T>
nb::object row_of(const T* first, int64_t count, nb::handle dtype)
{
    const npy_intp shape[] = {1, count};
    nb::object row = new_array(dtype, 2, shape);
    std::copy_n(first, count, data_of<T>(row));
    return row;
}

nb::object tags_in(const Line& line, int64_t offset, int64_t size)
{
    const uint32_t* tags = &line.tags[offset];
    const bool has_any = std::any_of(tags, tags + size, [](uint32_t tag) { return tag; });
    return has_any ? row_of(tags, size, numpy_type(NPY_UINT32)) : nb::none();
}

nb::object bytes_of(const Line& line, int64_t offset, int64_t size)
{
    nb::object bytes = new_array(byte_type(), 1, &size);
    std::copy_n(&line.data[offset], size, data_of(bytes));
    return bytes;
}

int64_t offset_in_line(const Bursts& word)
{
    if (word.start % LINE + word.length > LINE) throw nb::value_error("a scalar access crosses a cache line");
    return word.start % LINE;
}

} // namespace

// In a line that has had many writers, it takes the place of one that has no byte left.
void Line::note(const Writer& writer, int64_t first, int64_t size)
{
    if (writers.empty()) first_byte = first;
    std::fill_n(&written[first], size, 0);
    size_t number = writers.size() % LINE + 1;
    while (std::find(written.begin(), written.end(), number) != written.end()) number++;
    writers.resize(std::max(writers.size(), number));
    writers[number - 1] = writer;
    std::fill_n(&written[first], size, number);
}

std::vector<Line::Run> Line::runs() const
{
    std::vector<Run> found;
    for (int64_t byte = 0; byte < LINE; byte++) {
        if (!byte || written[byte - 1] != written[byte]) found.push_back({byte, byte, writer_of(byte)});
        found.back().high++;
    }
    return found;
}

nb::object DataCache::load(const Buffer& buffer, const Bursts& word, int site, uint8_t* to)
{
    const int64_t offset = offset_in_line(word), start = word.start - offset;
    Step step = core_.order.scalar_load(site);
    Fetched found;
    if (const Line* line = resident(start); !line) {
        core_.port->await_own({start, LINE});
        found = core_.port->load(buffer, word, step);
        fill(start, buffer, core_.order.scalar_clock());
    } else {
        if (!std::memchr(&line->written[offset], 0, word.length)) {
            std::copy_n(&line->data[offset], word.length, to);
            return nb::none();
        }
        found = {row_of(&line->data[offset], word.length, byte_type()), tags_in(*line, offset, word.length)};
        step.clock = line->since;
        found = core_.port->observe(
            buffer, word, step, [&] { return found; }, CACHE_HIT, line->delivered);
    }
    found.load->tell(*core_.log, true, 0, word.length);
    std::copy_n(data_of(dense_array(found.data)), word.length, to);
    return found.tags;
}

void DataCache::store(const Buffer& buffer, const Bursts& word, const uint8_t* from, int site)
{
    const int64_t offset = offset_in_line(word);
    Line& line = line_to_write(buffer, word.start);
    const Clock clock = core_.order.scalar_load(site).clock; // counted, to place it among the core's other work
    std::copy_n(from, word.length, &line.data[offset]);
    std::fill_n(&line.tags[offset], word.length, 0);
    line.note({site, clock}, offset, word.length);
    core_.policy->stored(site, word, bytes_of(line, offset, word.length));
}

Line& DataCache::line_to_write(const Buffer& buffer, int64_t address)
{
    if (Line* line = resident(address)) return *line;
    const Clock clock = core_.order.scalar_clock();
    core_.port->await_own({address & -LINE, LINE});
    return fill(address & -LINE, buffer, clock);
}

void DataCache::flush(int64_t address)
{
    const auto found = lines_.find({address & -LINE});
    if (found == lines_.end()) return;
    const std::unique_ptr<Line> removed = std::move(found.value());
    lines_.erase(found);
    if (!removed->writers.empty()) write_back(*removed, 0);
}

void DataCache::flush_all(bool is_at_kernel_end)
{
    const std::vector<const Line*> dirty = dirty_lines();
    const auto removed = std::exchange(lines_, {});
    for (const Line* line : dirty) write_back(*line, is_at_kernel_end ? AT_KERNEL_END : 0);
}

std::vector<const Line*> DataCache::dirty_lines() const
{
    std::vector<const Line*> found;
    for (const auto& [start, line] : lines_) {
        if (!line->writers.empty()) found.push_back(line.get());
    }
    std::sort(found.begin(), found.end(), [](const Line* a, const Line* b) { return a->serial < b->serial; });
    return found;
}

Line& DataCache::fill(int64_t start, const Buffer& buffer, const Clock& since)
{
    const Fetched found = core_.port->fetch({start, LINE});
    Line& line =
        *(lines_[{start}] = std::make_unique<Line>(Line{start, ++fills_, buffer, since, core_.port->delivered()}));
    std::copy_n(data_of(found.data), LINE, line.data.begin());
    if (!found.tags.is_none()) std::copy_n(data_of<uint32_t>(dense_array(found.tags)), LINE, line.tags.begin());
    return line;
}

// The whole line is stored, so bytes that the core never touched go back as they were fetched.
void DataCache::write_back(const Line& line, int detail)
{
    const std::vector<Line::Run> runs = line.runs();
    const Line::Writer nobody{line.writer_of(line.first_byte)->site, line.since};
    std::vector<Step> steps;
    for (const Line::Run& run : runs) {
        const Line::Writer& writer = run.writer ? *run.writer : nobody;
        steps.push_back(core_.order.write_back(writer.clock, writer.site));
    }
    core_.port->before_access(steps.back(), {line.start, LINE});
    const int64_t number = core_.port->post({line.start, LINE}, line.data.data(), tags_in(line, 0, LINE), nb::none());
    for (size_t each = 0; each < runs.size(); each++) {
        const auto [low, end, writer] = runs[each];
        const int64_t high = writer ? end : static_cast<int64_t>(std::min<Wide>(end, line.buffer.end() - line.start));
        if (low >= high) continue;
        core_.port->log_store(writer ? kind::STORE : kind::WRITE_BACK, detail, line.buffer,
                              {line.start + low, high - low}, steps[each], bytes_of(line, low, high - low), number);
    }
}

} // namespace engine
