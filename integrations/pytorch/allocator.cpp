// PyTorch's allocator class, in front of liballocsim-torch.so. allocsim_torch.py compiles it
// against the PyTorch that is running.
//
// The policy serves ordinary tensors. Private pools, which CUDA graphs and MemPool use, stay with
// PyTorch's own allocator behind this one, since torch.compile saves and restores its inner state.
#include <algorithm>

#include <c10/core/Event.h>
#include <c10/cuda/CUDAAllocatorConfig.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/util/ThreadLocalDebugInfo.h>

#include "history.hpp"
#include "library.h"

namespace c10::cuda
{
struct MemPoolContext; // gone in 2.8
namespace CUDACachingAllocator
{
struct StreamSegmentSize; // new in 2.10
}
} // namespace c10::cuda

namespace
{

using CachingDeviceAllocator::DeviceStats;

constexpr const struct backend &backend = allocsim_private_backend;

// Calls `pair` with each figure of PyTorch's and the same one of ours.
template <class Pair> void pair_up(DeviceStats &theirs, backend_counts &ours, Pair pair)
{
    auto *by_pool = std::begin(ours.gauges);
    auto pair_gauges = [&](auto &stat, backend_gauge &gauge) {
        pair(stat.current, gauge.current), pair(stat.peak, gauge.peak);
        pair(stat.allocated, gauge.allocated), pair(stat.freed, gauge.freed);
    };

    for (auto *stats : {&theirs.allocation, &theirs.allocated_bytes, &theirs.active,
                        &theirs.active_bytes, &theirs.requested_bytes, &theirs.inactive_split,
                        &theirs.inactive_split_bytes, &theirs.segment, &theirs.reserved_bytes}) {
        for (size_t pool = 0; pool < BACKEND_POOLS; pool++)
            pair_gauges((*stats)[pool], (*by_pool)[pool]);
        by_pool++;
    }
    pair(theirs.num_device_alloc, ours.device_allocs);
    pair(theirs.num_device_free, ours.device_frees);
    pair(theirs.num_alloc_retries, ours.retries);
    pair(theirs.num_sync_all_streams, ours.flushes);
}

#define PASS_ON(result, name, parameters, arguments) \
    result name parameters                           \
    {                                                \
        return native->name arguments;               \
    }

// A template without `override`, so that it fits many releases and nightly builds: a member that
// this PyTorch does not declare, or declares otherwise, is not virtual and is never compiled.
template <class Base> class PolicyAllocator final : public Base
{
    struct OpenPool {
        DeviceIndex gpu;
        MempoolId_t id;
        std::function<bool(cudaStream_t)> takes;
        cudaStream_t opened_on;
    };

    static inline PolicyAllocator *self;
    static inline std::atomic<bool> is_plain = true; // nothing below calls for a detour

    Base *const native;
    const DeleterFnPtr native_deleter;

    std::mutex mutex; // never held in a call of `native`, which frees tensors under its own lock
    std::vector<OpenPool> open_pools;
    std::unordered_map<void *, std::unordered_set<CUDAStream>> uses_by_other_gpus;
    std::vector<OutOfMemoryObserver> oom_observers;
    std::atomic<bool> is_enabled = true, is_watched = false;
    std::atomic<int> gpu_count = 0;
    std::once_flag native_is_tracked;
    struct {
        std::atomic<bool> has_private_pools = false;
        double fraction = 1, private_fraction = 1;
        int64_t ooms = 0;
    } gpus[BACKEND_GPUS];

    auto &gpu_at(DeviceIndex gpu)
    {
        TORCH_CHECK(gpu >= 0 && gpu < gpu_count, "Invalid device argument ", int{gpu});
        return gpus[size_t(gpu)];
    }

    DeviceIndex current_gpu()
    {
        DeviceIndex gpu = 0;

        // Even when it passes, PyTorch's check costs several calls.
        if (gpu_count.load(std::memory_order_relaxed) != 1 && GetDevice(&gpu) != cudaSuccess)
            C10_CUDA_CHECK(GetDevice(&gpu));
        return gpu;
    }

    template <class Change> void change(Change make)
    {
        Lock lock(mutex);

        make();
        is_plain = open_pools.empty() && uses_by_other_gpus.empty() && is_enabled && !is_watched;
    }

    static bool goes_straight()
    {
        return is_plain.load(std::memory_order_relaxed) && !c10::impl::GPUTrace::get_trace() &&
               !ThreadLocalDebugInfo::get(DebugInfoKind::PROFILER_STATE);
    }

    // Then most calls of the driver would spoil the graph, so the policy must rest.
    bool is_capturing()
    {
        Lock lock(mutex);

        return std::any_of(open_pools.begin(), open_pools.end(), [](const OpenPool &pool) {
            auto status = cudaStreamCaptureStatusNone;

            if (pool.opened_on)
                C10_CUDA_CHECK_WARN(cudaStreamIsCapturing(pool.opened_on, &status));
            return status != cudaStreamCaptureStatusNone;
        });
    }

    bool has_open_pools()
    {
        Lock lock(mutex);

        return !open_pools.empty();
    }

    bool is_for_pool(DeviceIndex gpu, cudaStream_t stream)
    {
        Lock lock(mutex);

        return std::any_of(open_pools.begin(), open_pools.end(), [&](const OpenPool &pool) {
            return pool.gpu == gpu && pool.takes(stream);
        });
    }

    // Follows each call that may have changed what `native` holds.
    C10_NOINLINE void count_private()
    {
        for (DeviceIndex gpu = 0; gpu < gpu_count; gpu++) {
            if (!gpu_at(gpu).has_private_pools)
                continue;

            DeviceStats stats = native->getDeviceStats(gpu);
            backend_counts counts = {};
            pair_up(stats, counts, [](int64_t theirs, uint64_t &ours) { ours = uint64_t(theirs); });
            backend.count_private(gpu, &counts);
        }
    }

    // `native` takes back the blocks that other streams have used only when it serves a request
    // with no pool open. The policy gets all of those, so this makes one up.
    void collect_private(DeviceIndex gpu)
    {
        DeviceStats stats = native->getDeviceStats(gpu);

        if (stats.active[0].current == stats.allocation[0].current || has_open_pools())
            return;
        try {
            CUDAGuard guard(gpu);

            native->raw_delete(native->raw_alloc_with_stream(1, nullptr));
        } catch (const OutOfMemoryError &) { // it has taken them back by then
        }
        count_private();
    }

    [[noreturn]] void refuse(DeviceIndex gpu, size_t size, cudaStream_t stream,
                             const Observer &observer, const char *reason)
    {
        std::vector<OutOfMemoryObserver> observers;
        size_t free = 0, total = 0;
        allocsim_error figures;

        C10_CUDA_CHECK(cudaMemGetInfo(&free, &total));
        backend.word_refusal(gpu, size, free, &figures);
        change([&] { gpu_at(gpu).ooms++, observers = oom_observers; });
        history.add(make_entry(TraceEntry::OOM, gpu, free, size, uintptr_t(stream), observer.stack),
                    true);

        DeviceStats stats = getDeviceStats(gpu);
        reportOutOfMemoryToProfiler(int64_t(size), size_t(stats.allocated_bytes[0].current),
                                    size_t(stats.reserved_bytes[0].current), Device(kCUDA, gpu));
        for (const auto &notify : observers)
            notify(gpu, size, size_t(getMemoryFraction(gpu) * double(total)), free);
        TORCH_CHECK_WITH(OutOfMemoryError, false, figures.message, " allocsim: ", reason, ".");
    }

    // Each allocator keeps idle memory that the other may need, so both try twice.
    void *alloc_privately(DeviceIndex gpu, size_t size, cudaStream_t stream, bool may_trim)
    {
        double fraction = backend.private_fraction(gpu), before = 1;

        gpu_at(gpu).has_private_pools = true;
        change([&] { before = std::exchange(gpu_at(gpu).private_fraction, fraction); });
        if (fraction != before)
            native->setMemoryFraction(fraction, gpu);
        try {
            void *address = native->raw_alloc_with_stream(size, stream);

            count_private();
            return address;
        } catch (const OutOfMemoryError &) {
            Observer observer(RecordContext::STATE);

            count_private();
            if (!may_trim)
                refuse(gpu, size, stream, observer, "the request was for a private pool");
            backend.trim(gpu, &observer);
            return alloc_privately(gpu, size, stream, false);
        }
    }

    // `status` is that of a first attempt, which went straight.
    C10_NOINLINE void *alloc_with_detours(DeviceIndex gpu, size_t size, cudaStream_t stream,
                                          allocsim_status status, allocsim_error &error)
    {
        if (is_capturing()) {
            // Even for a stream that is not captured, of which PyTorch's cache has nothing yet.
            CUDAStreamCaptureModeGuard may_call_malloc(cudaStreamCaptureModeRelaxed);

            return alloc_privately(gpu, size, stream, false);
        }
        if (!is_enabled || is_for_pool(gpu, stream))
            return alloc_privately(gpu, size, stream, true);

        Observer observer(RecordContext::STATE);
        void *address = nullptr;
        if (status == ALLOCSIM_OK)
            status = backend.alloc(gpu, size, stream, &address, &observer, &error);
        if (status == ALLOCSIM_REFUSED && others_gave_way(gpu))
            status = backend.alloc(gpu, size, stream, &address, &observer, &error);
        if (status == ALLOCSIM_REFUSED)
            refuse(gpu, size, stream, observer, error.message);
        TORCH_CHECK(status == ALLOCSIM_OK, "allocsim: GPU ", int{gpu}, ": ",
                    *error.message ? error.message : "out of host memory, or the policy failed");
        if (auto *sanitizer = c10::impl::GPUTrace::get_trace())
            (*sanitizer)->trace_gpu_memory_allocation(kCUDA, uintptr_t(address));
        return address;
    }

    // Tensors that other processes have let go of, and what private pools no longer need.
    bool others_gave_way(DeviceIndex gpu)
    {
        bool collected = false, may_empty = gpu_at(gpu).has_private_pools && !has_open_pools();

        for (const auto &name : FreeCudaMemoryCallbacksRegistry()->Keys())
            collected |= FreeCudaMemoryCallbacksRegistry()->Create(name)->Execute();
        if (may_empty) {
            native->emptyCache();
            count_private();
        }
        return collected || may_empty;
    }

    C10_ALWAYS_INLINE void *alloc(DeviceIndex gpu, size_t size, cudaStream_t stream)
    {
        allocsim_status status = ALLOCSIM_OK;
        allocsim_error error;
        void *address;

        if (size == 0)
            return nullptr;
        error.message[0] = '\0';
        if (C10_LIKELY(goes_straight()) &&
            (status = backend.alloc(gpu, size, stream, &address, nullptr, &error)) == ALLOCSIM_OK)
            return address;
        return alloc_with_detours(gpu, size, stream, status, error);
    }

    // An event belongs to its GPU, so a stream of the tensor's own waits in the other's stead.
    void relay_uses(void *address)
    {
        std::unordered_set<CUDAStream> streams;
        backend_piece piece;

        change([&] {
            if (auto uses = uses_by_other_gpus.extract(address))
                streams = std::move(uses.mapped());
        });
        if (streams.empty() || !backend.find(address, &piece))
            return;

        CUDAStream relay = getStreamFromPool(false, DeviceIndex(piece.gpu));
        for (const CUDAStream &stream : streams) {
            Event event(kCUDA);

            event.record(stream);
            event.block(relay);
        }
        backend.note_use(address, relay.stream());
    }

    C10_NOINLINE bool free_with_detours(void *address)
    {
        Observer observer(RecordContext::ALL);

        relay_uses(address);
        if (!backend.free(address, is_capturing(), &observer))
            return false;
        if (auto *sanitizer = c10::impl::GPUTrace::get_trace())
            (*sanitizer)->trace_gpu_memory_deallocation(kCUDA, uintptr_t(address));
        return true;
    }

    static bool free_if_policys(void *address)
    {
        return C10_LIKELY(goes_straight()) ? backend.free(address, false, nullptr)
                                           : self->free_with_detours(address);
    }

    // The one deleter of both allocators' tensors: torch.compile compares it with raw_deleter().
    static void release(void *address)
    {
        if (!free_if_policys(address) && address) {
            self->native_deleter(address);
            self->count_private();
        }
    }

    void track_native()
    {
        std::call_once(native_is_tracked, [&] {
            native->attachAllocatorTraceTracker([](const TraceEntry &entry) {
                if (entry.action_ != TraceEntry::OOM && entry.action_ != TraceEntry::SNAPSHOT)
                    history.add(entry, false);
            });
        });
    }

    void watch(bool is_on, CreateContextFn gather, size_t most_entries, RecordContext when,
               bool clears, const std::vector<std::string> &skipped)
    {
        bool is_needed;

        track_native();
        {
            Lock lock(history.mutex);

            history.is_on = is_on;
            history.gather = is_on ? gather : nullptr;
            history.stacks_for = is_on ? when : RecordContext::NEVER;
            history.most_entries = std::max<size_t>(most_entries, 1);
            history.skipped = {skipped.begin(), skipped.end()};
            for (size_t gpu = 0; (clears || !is_on) && gpu < BACKEND_GPUS; gpu++)
                history.entries[gpu].clear();
            if (!is_on)
                history.stack_of_tensor.clear();
            is_needed = is_on || !history.trackers.empty();
        }
        change([&] { is_watched = is_needed; });
    }

    SnapshotInfo complete(SnapshotInfo snapshot, MempoolId_t pool, bool has_traces)
    {
        snapshot.config_metadata.last_allocator_settings =
            str("backend:allocsim,policy:", backend.policy_name());
        for (DeviceIndex gpu = 0; gpu < gpu_count; gpu++) {
            auto take = [&](const backend_piece *pieces, size_t count) {
                Lock lock(history.mutex);
                const auto &ring = history.entries[size_t(gpu)];

                add_segments(snapshot, gpu, pieces, pool == NO_POOL ? count : 0);
                if (has_traces)
                    snapshot.device_traces.at(size_t(gpu)).assign(ring.begin(), ring.end());
            };
            auto visit = [](void *context, const backend_piece *pieces, size_t count) noexcept {
                (*static_cast<decltype(take) *>(context))(pieces, count);
            };

            TORCH_CHECK(backend.walk(gpu, visit, &take) == ALLOCSIM_OK, "out of host memory");
        }
        std::sort(snapshot.segments.begin(), snapshot.segments.end(), [](auto &a, auto &b) {
            return std::pair(a.device, a.address) < std::pair(b.device, b.address);
        });
        return snapshot;
    }

    // PYTORCH_CUDA_ALLOC_CONF can set one, since release 2.10.
    template <class Config = CUDAAllocatorConfig>
    auto adopt_fraction(DeviceIndex gpu) -> decltype(void(Config::per_process_memory_fraction()))
    {
        setMemoryFraction(Config::per_process_memory_fraction(), gpu);
        gpu_at(gpu).private_fraction = Config::per_process_memory_fraction();
    }

    void adopt_fraction(int)
    {
    }

    // Releases 2.6 and 2.7 ask for the snapshot of one pool by making it the active one.
    template <class Active = MemPoolContext>
    static auto active_pool(int) -> decltype(Active::getActiveMemPool()->use_count(), MempoolId_t())
    {
        return Active::getActiveMemPool() ? Active::getActiveMemPool()->id() : NO_POOL;
    }

    static MempoolId_t active_pool(long)
    {
        return NO_POOL;
    }

    void trim_policy()
    {
        Observer observer(RecordContext::ALL);

        for (DeviceIndex gpu = 0; !is_capturing() && gpu < gpu_count; gpu++)
            backend.trim(gpu, &observer);
    }

  public:
    explicit PolicyAllocator(Base *behind) : native(behind), native_deleter(behind->raw_deleter())
    {
        self = this;
    }

    void init(int count)
    {
        native->init(count);
        gpu_count = std::min<int>(count, BACKEND_GPUS - 1);
        for (DeviceIndex gpu = 0; gpu < gpu_count; gpu++)
            adopt_fraction(gpu);
    }

    std::string name()
    {
        return "allocsim";
    }

    // ---- Tensors

    DataPtr allocate(size_t size)
    {
        if (!is_enabled.load(std::memory_order_relaxed))
            return native->allocate(size);

        CUDAStream stream = getCurrentCUDAStream(current_gpu());
        void *address = alloc(stream.device_index(), size, stream.stream());
        return {address, address, release, stream.device()};
    }

    void *raw_alloc(size_t size)
    {
        return raw_alloc_with_stream(size, getCurrentCUDAStream().stream());
    }

    void *raw_alloc_with_stream(size_t size, cudaStream_t stream)
    {
        return alloc(current_gpu(), size, stream);
    }

    void raw_delete(void *address)
    {
        if (!free_if_policys(address)) {
            native->raw_delete(address);
            count_private();
        }
    }

    DeleterFnPtr raw_deleter() const
    {
        return is_enabled ? release : native->raw_deleter();
    }

    void recordStream(const DataPtr &tensor, CUDAStream stream)
    {
        backend_piece piece;

        if (tensor.get_deleter() != release)
            return native->recordStream(tensor, stream);
        if (!tensor)
            return;
        if (stream.device() != tensor.device() && backend.find(tensor.get(), &piece))
            return change([&] { uses_by_other_gpus[tensor.get()].insert(stream); });
        if (backend.note_use(tensor.get(), stream.stream()))
            return;

        // PyTorch's allocator ignores a tensor whose deleter is not its own.
        auto disown = [](DataPtr *lent) { lent->release_context(); };
        DataPtr lent(tensor.get(), tensor.get(), native_deleter, tensor.device());
        std::unique_ptr<DataPtr, decltype(disown)> guard(&lent, disown);
        native->recordStream(lent, stream);
    }

    void emptyCache()
    {
        trim_policy();
        native->emptyCache();
        count_private();
    }

    void emptyCache(MempoolId_t pool)
    {
        if (pool == NO_POOL)
            trim_policy();
        native->emptyCache(pool);
        count_private();
    }

    void enable(bool value)
    {
        native->enable(value);
        change([&] { is_enabled = value; });
    }

    void setMemoryFraction(double fraction, DeviceIndex gpu)
    {
        TORCH_CHECK(fraction >= 0 && fraction <= 1, "invalid fraction: ", fraction);
        change([&] { gpu_at(gpu).fraction = fraction; });
        allocsim_torch_set_memory_fraction(fraction, gpu);
    }

    double getMemoryFraction(DeviceIndex gpu)
    {
        Lock lock(mutex);

        return gpu_at(gpu).fraction;
    }

    // cuDNN's first guess at a workspace. It halves the guess until it is granted.
    void cacheInfo(DeviceIndex gpu, size_t *largest)
    {
        DeviceStats stats = getDeviceStats(gpu);

        native->cacheInfo(gpu, largest);
        *largest = std::max(
            *largest, size_t(std::max<int64_t>(
                          stats.reserved_bytes[0].current - stats.active_bytes[0].current, 0)));
    }

    // ---- Other GPUs and processes

    void *getBaseAllocation(void *address, size_t *size)
    {
        backend_piece piece;

        if (!backend.find(address, &piece))
            return native->getBaseAllocation(address, size);
        if (size)
            *size = piece.is_mapped ? piece.size : piece.segment_size;
        return piece.is_mapped ? address : reinterpret_cast<void *>(piece.segment_address);
    }

    ShareableHandle shareIpcHandle(void *address)
    {
        cudaIpcMemHandle_t handle;
        backend_piece piece;

        if (!backend.find(address, &piece))
            return native->shareIpcHandle(address);
        TORCH_CHECK(!piece.is_mapped, "allocsim: the policy ", backend.policy_name(),
                    " keeps this tensor in mapped pages, which another process cannot open; "
                    "create it under torch.cuda.use_mem_pool(), or send a CPU tensor");
        C10_CUDA_CHECK(cudaIpcGetMemHandle(&handle, getBaseAllocation(address, nullptr)));
        return {ptrdiff_t(piece.address - piece.segment_address),
                std::string(handle.reserved, sizeof handle.reserved)};
    }

    void enablePeerAccess(DeviceIndex gpu, DeviceIndex peer)
    {
        native->enablePeerAccess(gpu, peer);
        backend.open(gpu);
    }

    // Mapped pages cross between GPUs with no peer access only by the second call.
    cudaError_t memcpyAsync(void *to, int to_gpu, const void *from, int from_gpu, size_t size,
                            cudaStream_t stream, bool are_peers)
    {
        return are_peers || to_gpu == from_gpu
                   ? cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, stream)
                   : cudaMemcpyPeerAsync(to, to_gpu, from, from_gpu, size, stream);
    }

    // ---- Statistics and history

    DeviceStats getDeviceStats(DeviceIndex gpu)
    {
        DeviceStats stats = native->getDeviceStats(gpu);
        backend_counts counts;
        Lock lock(mutex);

        backend.count(gpu, &counts);
        pair_up(stats, counts, [](int64_t &theirs, uint64_t ours) { theirs = int64_t(ours); });
        stats.num_ooms = gpu_at(gpu).ooms;
        return stats;
    }

    void resetAccumulatedStats(DeviceIndex gpu)
    {
        change([&] { gpu_at(gpu).ooms = 0; });
        backend.reset_totals(gpu);
    }

    void resetPeakStats(DeviceIndex gpu)
    {
        native->resetPeakStats(gpu);
        allocsim_torch_reset_peaks(gpu);
    }

    SnapshotInfo snapshot()
    {
        return complete(native->snapshot(), active_pool(0), true);
    }

    SnapshotInfo snapshot(MempoolId_t pool)
    {
        return complete(native->snapshot(pool), pool, true);
    }

    SnapshotInfo snapshot(MempoolId_t pool, bool has_traces)
    {
        return complete(native->snapshot(pool, has_traces), pool, has_traces);
    }

    void recordHistory(bool is_on, CreateContextFn gather, size_t most, RecordContext when)
    {
        native->recordHistory(is_on, gather, most, when);
        watch(is_on, gather, most, when, false, {});
    }

    void recordHistory(bool is_on, CreateContextFn gather, size_t most, RecordContext when,
                       bool clears)
    {
        native->recordHistory(is_on, gather, most, when, clears);
        watch(is_on, gather, most, when, clears, {});
    }

    void recordHistory(bool is_on, CreateContextFn gather, size_t most, RecordContext when,
                       bool clears, const std::vector<std::string> &skipped)
    {
        native->recordHistory(is_on, gather, most, when, clears, skipped);
        watch(is_on, gather, most, when, clears, skipped);
    }

    Context getContextForPointer(const void *address)
    {
        Context stack = native->getContextForPointer(address);
        Lock lock(history.mutex);

        return stack ? stack : history.stack_at(uintptr_t(address));
    }

    void attachAllocatorTraceTracker(AllocatorTraceTracker tracker)
    {
        track_native();
        change([&] { is_watched = true; });

        Lock lock(history.mutex);
        history.trackers.push_back(std::move(tracker));
    }

    void attachOutOfMemoryObserver(OutOfMemoryObserver observer)
    {
        change([&] { oom_observers.push_back(std::move(observer)); });
    }

    void pushCompileContext(std::string &text)
    {
        native->pushCompileContext(text);
        compile_contexts.push_back(text);
    }

    void popCompileContext()
    {
        native->popCompileContext();
        if (!compile_contexts.empty())
            compile_contexts.pop_back();
    }

    void setUserMetadata(const std::string &text)
    {
        native->setUserMetadata(text);
        user_metadata = text;
    }

    // ---- Private pools

    void beginAllocateToPool(DeviceIndex gpu, MempoolId_t id,
                             std::function<bool(cudaStream_t)> takes)
    {
        OpenPool pool = {gpu, id, takes, getCurrentCUDAStream(gpu).stream()};

        collect_private(gpu);
        native->beginAllocateToPool(gpu, id, std::move(takes));
        change([&] { open_pools.push_back(std::move(pool)); });
    }

    void endAllocateToPool(DeviceIndex gpu, MempoolId_t id)
    {
        change([&] {
            auto found = std::find_if(open_pools.begin(), open_pools.end(),
                                      [&](auto &pool) { return pool.gpu == gpu && pool.id == id; });

            if (found != open_pools.end())
                open_pools.erase(found);
        });
        native->endAllocateToPool(gpu, id);
    }

    CheckpointDelta setCheckpointPoolState(DeviceIndex gpu, std::shared_ptr<AllocatorState> state)
    {
        collect_private(gpu);

        CheckpointDelta delta = native->setCheckpointPoolState(gpu, std::move(state));
        for (DataPtr &tensor : delta.dataptrs_allocd)
            (void)tensor.compare_exchange_deleter(native_deleter, release);
        count_private();
        return delta;
    }

    DataPtr allocateWithAddress(size_t size, void *address)
    {
        DataPtr tensor = native->allocateWithAddress(size, address);

        (void)tensor.compare_exchange_deleter(native_deleter, release);
        count_private();
        return tensor;
    }

    // clang-format off
    using Gpu = DeviceIndex;
    using Pool = MempoolId_t;
    using Text = std::string;
    using Notes = std::vector<std::pair<Text, Text>>;
    PASS_ON(void, releasePool, (Gpu gpu, Pool id), (gpu, id))
    PASS_ON(int, getPoolUseCount, (Gpu gpu, Pool id), (gpu, id))
    PASS_ON(void, ensureExistsAndIncrefPool, (Gpu gpu, Pool id), (gpu, id))
    PASS_ON(void, createOrIncrefPool, (Gpu gpu, Pool id, Base *own), (gpu, id, own))
    PASS_ON(void, createOrIncrefPool, (Gpu gpu, Pool id, std::shared_ptr<Base> own), (gpu, id, own))
    PASS_ON(void, setUseOnOOM, (Gpu gpu, Pool id), (gpu, id))
    PASS_ON(void, setUseOnOOM, (Gpu gpu, Pool id, bool value), (gpu, id, value))
    PASS_ON(void, setNoSplit, (Gpu gpu, Pool id), (gpu, id))
    PASS_ON(void, markCaptureBegin, (Gpu gpu), (gpu))
    PASS_ON(void, markCaptureEnd, (Gpu gpu), (gpu))
    PASS_ON(bool, checkPoolLiveAllocations,
            (Gpu gpu, Pool id, const std::unordered_set<void *> &live), (gpu, id, live))
    PASS_ON(std::shared_ptr<AllocatorState>, getCheckpointState, (Gpu gpu, Pool id), (gpu, id))
    PASS_ON(std::vector<StreamSegmentSize>, getExpandableSegmentSizes, (Gpu gpu), (gpu))

    PASS_ON(bool, initialized, (), ())
    PASS_ON(bool, isEnabled, () const, ())
    PASS_ON(void, copy_data, (void *to, const void *from, size_t size) const, (to, from, size))
    PASS_ON(std::shared_ptr<void>, getIpcDevPtr, (Text handle), (handle))
    PASS_ON(bool, isHistoryEnabled, (), ())
    PASS_ON(void, recordAnnotation, (const Notes &notes), (notes))
    PASS_ON(bool, supportsUserMetadata, (), ())
    PASS_ON(Text, getUserMetadata, (), ())
    PASS_ON(void, attachOomRejectionObserver, (OutOfMemoryObserver observer), (observer))
    // clang-format on
};

} // namespace

// Takes the place of PyTorch's allocator. A policy has been chosen.
extern "C" ALLOCSIM_EXPORT void allocsim_torch_install()
{
    auto *ours = new PolicyAllocator<CUDAAllocator>(allocator.load());

    if (ours->initialized()) // by C++ code, which torch.cuda does not notice
        ours->init(device_count());
    allocator.store(ours);
    SetAllocator(kCUDA, ours);
}
