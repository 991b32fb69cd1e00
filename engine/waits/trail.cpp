#include "waits/trail.h"

#include "machine/gm_port.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/vector.h>

namespace engine {
namespace {

constexpr int64_t ALWAYS_KEPT = 1024; // a larger load's bytes are kept only once it looks like part of a loop
constexpr int64_t MOST_SWEPT = 64;
constexpr int64_t BARRIER_COST = 100; // in instructions
constexpr int SIGNAL = -1;            // in place of a store's site

nb::bytes copied(nb::handle array)
{
    return nb::steal<nb::bytes>(checked(PyArray_ToString(as_array(array), NPY_CORDER)).release());
}

std::string_view view_of(nb::handle bytes)
{
    return {PyBytes_AS_STRING(bytes.ptr()), size_t(PyBytes_GET_SIZE(bytes.ptr()))};
}

} // namespace

bool Trail::before_load(int site, const Bursts& footprint, nb::handle data, bool is_cached)
{
    const auto [known, is_first] = loads_.find_or_add(site, footprint);
    if (is_first) in_order_.push_back((known = std::make_shared<Load>(site, footprint)).get());
    Load& load = *known;
    const bool has_slept =
        may_repeat(load, data, is_cached) &&
        self_.attr(NAME("repeats"))(load.shared_from_this(), load.epoch == epoch_, is_cached).ptr() == Py_True;
    loading_ = &load;
    return has_slept;
}

// The scalar unit must have read something since the last time. A short wait may show itself at its second turn.
bool Trail::may_repeat(const Load& load, nb::handle data, bool is_cached) const
{
    if (!load.loaded || !observer.is_none() || load.reads == core_.scalar_reads || load.seen.is_none()) return false;
    const bool may_be_short = load.is_first && !is_cached && time - load.time <= MOST_SWEPT;
    return (load.epoch == epoch_ || may_be_short) && !differ(load, load.seen, copied(data));
}

// A load repeats the one before if it saw the same, with no store or signal between.
Ref<Loaded> Trail::loaded(nb::handle data, bool is_cached)
{
    Load& load = *loading_;
    if (is_polling) core_.log.object().attr(NAME("poll_site"))(load.site);
    const bool is_kept = bytes_in(data) <= ALWAYS_KEPT || load.epoch == epoch_;
    const nb::object seen = is_kept ? nb::object(copied(data)) : nb::none();
    is_new = load.is_first = !load.loaded;
    if (is_new || (is_kept && !load.seen.is_none() && differ(load, load.seen, seen))) {
        if (load.is_repeated) self_.attr(NAME("spin_ended"))(load.shared_from_this());
        progressed();
        given_up = nb::none();
    }
    const bool is_repeat = load.is_repeated && load.effects == effects && load.seen.equal(seen);
    load.seen = seen, load.held = is_cached && !is_held(load.footprint, seen) ? held(load.footprint) : seen;
    load.epoch = epoch_, load.reads = core_.scalar_reads, load.effects = effects;
    load.position = static_cast<int64_t>(trail_.size()), load.time = time++;
    trail_.push_back(&load);
    return is_repeat && observer.is_none() ? load.loaded : Ref<Loaded>();
}

void Trail::logged(const Ref<Loaded>& load)
{
    loading_->loaded = load;
    if (!observer.is_none()) loading_->dtype = core_.log.object().attr("last_buffer")().attr("dtype");
}

void Trail::stored(int site, const Bursts& footprint, nb::handle data)
{
    const auto [last_beat, is_new_store] = stores_.find_or_add(site, footprint);
    had_effect(site, footprint, data, is_new_store);
    if (is_new_store) progressed();
    if (footprint.length < FLAG_BYTES && std::exchange(last_beat, epoch_) != epoch_) beats_.push_back(footprint);
}

void Trail::had_effect(int site, const Bursts& footprint, nb::handle data, bool is_new_store)
{
    effects++;
    store_times_[site] = time;
    if (!observer.is_none()) observer.attr(NAME("stored"))(site, footprint, data, is_new_store);
}

void Trail::signalled() { had_effect(SIGNAL, {}, nb::bytes(""), false); }

void Trail::passed_barrier()
{
    const int64_t before = last_new;
    signalled();
    progressed();
    last_new = before, rank_->count--;
    core_.instructions += BARRIER_COST;
}

void Trail::progressed()
{
    if (has_repeats) self_.attr(NAME("forget_repeats"))();
    epoch_++, rank_->count++;
    last_new = core_.instructions;
    trail_.clear(), beats_.clear();
}

std::vector<std::shared_ptr<Load>> Trail::since(size_t position) const
{
    std::vector<std::shared_ptr<Load>> found;
    for (; position < trail_.size(); position++) found.push_back(trail_[position]->shared_from_this());
    return found;
}

void Trail::restart_with(std::vector<std::shared_ptr<Load>> loads)
{
    trail_.clear();
    for (const std::shared_ptr<Load>& each : loads) {
        const auto* own = each ? loads_.find(each->site, each->footprint) : nullptr;
        if (!own || own->get() != each.get()) throw nb::value_error("another core's load");
        each->position = static_cast<int64_t>(trail_.size()), each->epoch = epoch_;
        trail_.push_back(each.get());
    }
}

std::vector<std::shared_ptr<Load>> Trail::made_with(const Load& load) const
{
    std::vector<std::shared_ptr<Load>> found;
    for (auto each = in_order_.rbegin(); each != in_order_.rend() && (*each)->time >= load.time; ++each) {
        if (found.size() == MOST_SWEPT) break;
        found.push_back((*each)->shared_from_this());
    }
    return found;
}

std::set<int> Trail::sites_of_stores_after(int64_t moment) const
{
    std::set<int> sites;
    for (const auto [site, last] : store_times_) {
        if (last > moment) sites.insert(site);
    }
    return sites;
}

nb::bytes Trail::held(const Bursts& footprint) const { return copied(core_.port->shown(footprint)); }

// False also where that takes long to tell.
bool Trail::is_held(const Bursts& word, nb::handle bytes) const
{
    const uint8_t* now = core_.port->initialised(word);
    return now && !std::memcmp(now, view_of(bytes).data(), word.length);
}

bool Trail::has_news(const Load& load) const
{
    return load.held.is_none() || differ(load, load.held, held(load.footprint));
}

// A heartbeat may share a block with the flag. What the core keeps storing there itself is no news.
bool Trail::differ(const Load& load, nb::handle before, nb::handle now) const
{
    if (view_of(before) == view_of(now)) return false;
    std::string old(view_of(before));
    for (const Bursts& beat : beats_) {
        const int64_t low = beat.start - load.footprint.start, high = beat.end() - load.footprint.start;
        const bool is_within = 0 <= low && low < high && high <= load.footprint.length;
        if (load.footprint.number == 1 && beat.number == 1 && is_within && high - low < load.footprint.length)
            old.replace(low, high - low, view_of(now).substr(low, high - low));
    }
    return old != view_of(now);
}

void bind_waits(nb::module_& module)
{
    nb::class_<Load>(module, "Load")
        .def("__init__",
             [](Load* load, int site, const Bursts& footprint, const nb::bytes& seen, const nb::str& dtype) {
                 new (load) Load(site, footprint);
                 load->seen = seen, load->dtype = dtype;
             })
        .def_ro("site", &Load::site)
        .def_ro("footprint", &Load::footprint)
        .def_ro("seen", &Load::seen)
        .def_ro("dtype", &Load::dtype)
        .def_rw("loaded", &Load::loaded)
        .def_rw("is_repeated", &Load::is_repeated)
        .def_ro("position", &Load::position)
        .def_ro("time", &Load::time);
    nb::class_<Progress>(module, "Progress").def(nb::init<>()).def_ro("progress", &Progress::count);
    nb::class_<WaitPolicy>(module, "WaitPolicy")
        .def_rw("is_changed", &WaitPolicy::is_changed)
        .def_rw("changed_sites", &WaitPolicy::changed_sites)
        .def_rw("other_loads", &WaitPolicy::other_loads)
        .def_rw("may_pause", &WaitPolicy::may_pause)
        .def_rw("is_polling", &WaitPolicy::is_polling);
    nb::class_<Trail, WaitPolicy>(module, "Trail")
        .def("__init__", [](nb::pointer_and_handle<Trail> self, Core& core,
                            const Ref<Progress>& progress) { new (self.p) Trail(self.h, core, progress); })
        .def_rw("time", &Trail::time)
        .def_rw("effects", &Trail::effects)
        .def_rw("last_new", &Trail::last_new)
        .def_ro("is_new", &Trail::is_new)
        .def_rw("has_repeats", &Trail::has_repeats)
        .def_rw("observer", &Trail::observer)
        .def_rw("given_up", &Trail::given_up, nb::for_setter(nb::arg().none()))
        .def_prop_ro("length", &Trail::length)
        .def("progressed", &Trail::progressed)
        .def("signalled", &Trail::signalled)
        .def("passed_barrier", &Trail::passed_barrier)
        .def("since", &Trail::since)
        .def("restart_with", &Trail::restart_with)
        .def("made_with", &Trail::made_with)
        .def("sites_of_stores_after", &Trail::sites_of_stores_after)
        .def("has_news", &Trail::has_news)
        .def("held", &Trail::held);
}

} // namespace engine
