// The allocator class, called as PyTorch calls it, with PyTorch's real allocator behind it and the
// rigged driver below: usage: class_cases POLICY CASE
#include <cstdio>
#include <map>
#include <random>
#include <thread>
#include <unistd.h>

#include <c10/cuda/CUDAGuard.h>
#include <c10/util/ThreadLocalDebugInfo.h>

#include "integrations/pytorch/library.h"
#include "tests/inside/start.hpp"

namespace c10::cuda
{
struct MemPool;
struct MemPoolContext;
} // namespace c10::cuda

// The runtime lacks it, and its GPUs reach each other's plain segments anyway.
extern "C" cudaError_t cudaDeviceEnablePeerAccess(int, unsigned)
{
    return cudaSuccess;
}

namespace
{

using namespace c10;
using namespace c10::cuda;
using namespace c10::cuda::CUDACachingAllocator;
using CachingDeviceAllocator::DeviceStats;

constexpr int64_t MIB = 1 << 20, TOTAL = 1024 * MIB;
constexpr MempoolId_t POOL = {0, 7};
CUDAAllocator *native;

#define EXPECT(condition) TORCH_CHECK(condition, "line ", __LINE__, ": not true: " #condition)
#define EQUAL(a, b) TORCH_CHECK((a) == (b), "line ", __LINE__, ": " #a " is ", a, ", not ", b)

DataPtr tensor(int64_t size)
{
    return GetAllocator(kCUDA)->allocate(size_t(size));
}

DeviceStats stats()
{
    return getDeviceStats(0);
}

template <class Error, class Work> std::string failure_of(Work work)
{
    try {
        work();
    } catch (const Error &error) {
        return error.what_without_backtrace();
    }
    return "";
}

bool has(const std::string &text, const char *part)
{
    return text.find(part) != std::string::npos;
}

// Later releases take more arguments.
template <class Allocator = CUDAAllocator> void record_history(bool is_on)
{
    CreateContextFn gather = [] { return std::make_shared<GatheredContext>(); };
    Allocator *allocator = get();
    auto call = [&](auto... more) -> decltype(allocator->recordHistory(
                                      is_on, gather, 0, RecordContext::ALL, more...)) {
        allocator->recordHistory(is_on, gather, SIZE_MAX, RecordContext::ALL, more...);
    };

    if constexpr (std::is_invocable_v<decltype(call)>)
        call();
    else if constexpr (std::is_invocable_v<decltype(call), bool>)
        call(false);
    else
        call(false, std::vector<std::string>());
}

MempoolId_t pool_of(const DataPtr &data)
{
    for (const SegmentInfo &segment : snapshot().segments)
        if (uintptr_t(data.get()) - segment.address < segment.total_size)
            return segment.owner_private_pool_id;
    TORCH_CHECK(false, "no segment holds it");
}

// As torch.cuda.use_mem_pool.
template <class Work> void in_pool(Work work, DeviceIndex gpu = 0)
{
    beginAllocateToPool(gpu, POOL, [owner = std::this_thread::get_id()](cudaStream_t) {
        return owner == std::this_thread::get_id();
    });
    work();
    endAllocateToPool(gpu, POOL);
}

// As torch.cuda.graph. The runtime fails the capture if a call was made that spoils it.
template <class Work> void in_graph(Work work)
{
    CUDAStreamGuard guard(getStreamFromPool());
    cudaGraph_t graph;

    beginAllocateToPool(0, POOL, [](cudaStream_t stream) {
        auto status = cudaStreamCaptureStatusNone;

        return stream && cudaStreamIsCapturing(stream, &status) == cudaSuccess &&
               status == cudaStreamCaptureStatusActive;
    });
    C10_CUDA_CHECK(cudaStreamBeginCapture(guard.current_stream(), cudaStreamCaptureModeGlobal));
    work();
    C10_CUDA_CHECK(cudaStreamEndCapture(guard.current_stream(), &graph));
    endAllocateToPool(0, POOL);
}

// Tensors of mixed sizes on two streams, some of them used by a third. `visit` sees each moment.
template <class Visit> void churn(CUDAAllocator *allocator, Visit visit)
{
    static const CUDAStream streams[] = {getDefaultCUDAStream(), getStreamFromPool(),
                                         getStreamFromPool()};
    std::mt19937 random(1);
    DataPtr slots[24];

    for (int step = 0; step < 1500; step++) {
        CUDAStreamGuard guard(streams[random() % 4 == 0]);
        DataPtr &slot = slots[random() % std::size(slots)];

        if (step > 300 && random() % 8 == 0)
            allocator->recordStream(slot, streams[2]);
        slot.clear();
        visit(step);
        C10_CUDA_CHECK(cudaDeviceSynchronize());
        slot = allocator->allocate(1 + random() % (size_t{1} << (8 + random() % 18)));
    }
}

void statistics_equal_pytorchs()
{
    auto figures_of = [](CUDAAllocator *allocator) {
        std::vector<int64_t> figures;

        churn(allocator, [&](int step) {
            DeviceStats now = allocator->getDeviceStats(0);

            for (auto *gauges :
                 {&now.allocation, &now.allocated_bytes, &now.active, &now.active_bytes,
                  &now.requested_bytes, &now.segment, &now.reserved_bytes})
                for (const auto &stat : *gauges)
                    figures.insert(figures.end(),
                                   {stat.current, stat.peak, stat.allocated, stat.freed});
            for (auto *gauges : {&now.inactive_split, &now.inactive_split_bytes})
                for (const auto &stat : *gauges)
                    figures.push_back(stat.current);
            figures.insert(figures.end(), {now.num_device_alloc, now.num_device_free,
                                           now.num_alloc_retries, now.num_sync_all_streams});
            if (step == 500)
                allocator->resetPeakStats(0);
            if (step == 700)
                allocator->resetAccumulatedStats(0);
            if (step == 900)
                allocator->emptyCache();
        });
        allocator->emptyCache();
        return figures;
    };
    std::vector<int64_t> ours = figures_of(get());

    native->resetAccumulatedStats(0);

    std::vector<int64_t> theirs = figures_of(native);
    for (size_t i = 0, each = ours.size() / 1500; i < ours.size(); i++)
        TORCH_CHECK(ours[i] == theirs[i], "step ", i / each, ", figure ", i % each, ": ", ours[i],
                    " is not ", theirs[i]);
}

// Segments tile, add up to the statistics, and hold just what the history says is in use.
void check_snapshot()
{
    SnapshotInfo taken = snapshot();
    std::map<size_t, size_t> active;
    int64_t reserved = 0, allocated = 0, obtained = 0;
    size_t end = 0;

    for (const TraceEntry &entry : taken.device_traces.at(0)) {
        auto is = [&](auto one, auto other) {
            return entry.action_ == one || entry.action_ == other;
        };

        EXPECT(entry.context_ && entry.time_.t_ > 1600000000000000);
        if (entry.action_ == TraceEntry::ALLOC)
            EXPECT(active.emplace(entry.addr_, entry.size_).second);
        if (entry.action_ == TraceEntry::FREE_COMPLETED)
            EXPECT(active.erase(entry.addr_));
        obtained += is(TraceEntry::SEGMENT_ALLOC, TraceEntry::SEGMENT_MAP) * int64_t(entry.size_);
        obtained -= is(TraceEntry::SEGMENT_FREE, TraceEntry::SEGMENT_UNMAP) * int64_t(entry.size_);
    }
    for (const SegmentInfo &segment : taken.segments) {
        EXPECT(segment.address >= end);
        end = segment.address;
        for (const BlockInfo &block : segment.blocks) {
            if (block.active) {
                EQUAL(active[end], block.requested_size);
                EXPECT(active.erase(end) && block.context_when_allocated);
            }
            end += block.size;
        }
        EQUAL(end, segment.address + segment.total_size);
        reserved += int64_t(segment.total_size);
        allocated += int64_t(segment.allocated_size);
    }
    EXPECT(active.empty());
    EQUAL(reserved, stats().reserved_bytes[0].current);
    EQUAL(obtained, reserved);
    EQUAL(allocated, stats().allocated_bytes[0].current);
}

void snapshots_add_up()
{
    DataPtr in_private_pool;

    record_history(true);
    in_pool([&] { in_private_pool = tensor(3 * MIB); });
    churn(get(), [](int step) {
        if (step % 500 == 499)
            emptyCache();
        if (step % 20 == 0)
            check_snapshot();
    });
    EXPECT(has(snapshot().config_metadata.last_allocator_settings, "backend:allocsim,policy:"));
    record_history(false);
    tensor(1);
    EXPECT(snapshot().device_traces.at(0).empty());
}

void graphs_are_captured()
{
    DataPtr early = tensor(30 * MIB), shared = tensor(100), waiting = tensor(100), output;

    recordStream(waiting, getStreamFromPool());
    waiting.clear(); // its event must not be asked about during the capture
    in_graph([&] {
        void *first = tensor(40 * MIB).get();

        recordStream(shared, getCurrentCUDAStream());
        shared.clear();
        early.clear();
        output = tensor(40 * MIB);
        EQUAL(output.get(), first);
        EQUAL(stats().allocated_bytes[0].current, 40 * MIB);
        EXPECT(stats().active_bytes[0].current > 70 * MIB);

        CUDAStreamGuard elsewhere(getStreamFromPool());
        tensor(50 * MIB);
    });
    EXPECT(pool_of(output) == POOL && pool_of(tensor(MIB)) != POOL);
    emptyCache();
    EQUAL(stats().active_bytes[0].current, 40 * MIB);
    output.clear();
    emptyCache();
    EQUAL(stats().reserved_bytes[0].current, 40 * MIB);
    releasePool(0, POOL);
    emptyCache();
    EQUAL(stats().reserved_bytes[0].current, 0);
}

// What torch.compile(mode="reduce-overhead") does between the branches of a tree of graphs.
void pools_are_checkpointed()
{
    DataPtr output;

    in_graph([&] { output = tensor(8 * MIB); });

    void *address = output.get();
    auto state = getCheckpointState(0, POOL);
    EXPECT(checkPoolLiveAllocations(0, POOL, {address}));
    EXPECT(output.compare_exchange_deleter(get()->raw_deleter(), c10::detail::deleteNothing));
    raw_delete(address);
    EQUAL(stats().allocated_bytes[0].current, 0);

    CheckpointDelta delta = setCheckpointPoolState(0, state);
    DataPtr &restored = delta.dataptrs_allocd.at(0);
    EXPECT(restored.get() == address && restored.get_deleter() == get()->raw_deleter());
    EQUAL(stats().allocated_bytes[0].current, 8 * MIB);
    restored.clear();
    EQUAL(stats().allocated_bytes[0].current, 0);
}

void pools_live_beside_the_policy()
{
    DataPtr ordinary = tensor(100 * MIB), pooled, of_other_thread;

    in_pool([&] {
        ordinary.clear();
        EQUAL(stats().active_bytes[0].current, 0);
        pooled = tensor(60 * MIB);
        std::thread([&] { of_other_thread = tensor(20 * MIB); }).join();
    });
    EXPECT(pool_of(pooled) == POOL && pool_of(of_other_thread) != POOL);
    EQUAL(stats().requested_bytes[0].peak, 100 * MIB); // of the sum, not the sum of the peaks
    ordinary = tensor(30 * MIB);
    EQUAL(stats().requested_bytes[0].peak, 110 * MIB);
    recordStream(pooled, getStreamFromPool());
    pooled.clear();
    EQUAL(stats().allocation[0].current, 2);
    EQUAL(stats().active[0].current, 3);
}

// As a job that takes the buffer of each step's collective from a pool.
void pools_reuse_what_another_stream_used()
{
    for (int step = 0; step < 4; step++) {
        DataPtr buffer;

        in_pool([&] { buffer = tensor(100 * MIB); });
        recordStream(buffer, getStreamFromPool());
        buffer.clear();
        C10_CUDA_CHECK(cudaDeviceSynchronize());
        tensor(1);
    }
    EXPECT(stats().reserved_bytes[0].peak < 200 * MIB);
}

void checkpoints_outlive_another_streams_use()
{
    DataPtr output;

    in_graph([&] { output = tensor(8 * MIB); });

    void *address = output.get();
    auto state = getCheckpointState(0, POOL);
    recordStream(output, getStreamFromPool());
    output.clear();
    C10_CUDA_CHECK(cudaDeviceSynchronize());
    tensor(1);
    EQUAL(setCheckpointPoolState(0, state).dataptrs_allocd.at(0).get(), address);
}

// PyTorch's allocator calls this under its lock, to free tensors that other processes let go.
struct Collector : FreeMemoryCallback {
    static inline std::function<void()> once;

    bool Execute() override
    {
        if (auto collect = std::exchange(once, nullptr))
            collect();
        return false;
    }
};

REGISTER_FREE_MEMORY_CALLBACK("collector", Collector)

void tensors_are_collected_while_another_thread_counts()
{
    DataPtr sent, elsewhere;
    std::thread other;

    in_pool([&] { sent = tensor(1); });
    in_pool([&] { elsewhere = (CUDAGuard(1), tensor(1)); }, 1);
    Collector::once = [&] {
        other = std::thread([&] { elsewhere.clear(); });
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
        sent.clear();
    };
    in_pool([] { tensor(30 * MIB); });
    other.join();
    EQUAL(stats().allocation[0].current + getDeviceStats(1).allocation[0].current, 0);
}

// As FSDP: gradients come from its own stream and are read by the optimizer on the default one.
// They die with no record_stream, since its stream waits before it allocates again.
template <class Work> void after_zero_grad(Work work)
{
    DataPtr weights = tensor(MIB), gradients;
    CUDAStream reducing = getStreamFromPool();
    cudaEvent_t optimizer;

    gradients = (CUDAStreamGuard(reducing), tensor(400 * MIB));
    C10_CUDA_CHECK(cudaEventCreate(&optimizer));
    C10_CUDA_CHECK(cudaEventRecord(optimizer, nullptr));
    gradients.clear();
    for (int i = 0; i < 4; i++)
        tensor(1);
    reducing.synchronize();
    work([&] { return cudaEventQuery(optimizer) == cudaSuccess; });
}

void gradients_outlast_the_optimizer()
{
    after_zero_grad([](auto optimizer_is_done) {
        int64_t reserved = stats().reserved_bytes[0].current;
        CUDAStreamGuard prefetching(getStreamFromPool());

        tensor(300 * MIB);
        EXPECT(optimizer_is_done() || stats().reserved_bytes[0].current >= reserved + 300 * MIB);
    });
}

void gradients_stay_mapped_for_the_optimizer()
{
    after_zero_grad([](auto optimizer_is_done) {
        emptyCache();
        EXPECT(stats().reserved_bytes[0].current < 100 * MIB && optimizer_is_done());
    });
}

// The figures are those of both allocators, in the words that `allocsim explain` reads.
void refusals_give_the_figures()
{
    DataPtr ordinary = tensor(512 * MIB);
    void *outside;

    C10_CUDA_CHECK(cudaMalloc(&outside, 400 * MIB));

    auto refused = [] {
        std::string message = failure_of<OutOfMemoryError>([] { tensor(200 * MIB); });

        TORCH_CHECK(has(message, "CUDA out of memory. Tried to allocate 200.00 MiB. GPU 0 has a "
                                 "total capacity of 1.00 GiB of which 112.00 MiB is free.") &&
                        has(message, "512.00 MiB is allocated by PyTorch"),
                    message);
    };
    refused();
    in_pool(refused);
}

// As MemPool.snapshot() and NCCL's registration of a pool. 2.6 and 2.7 name the pool by a context.
template <class Pool = MemPool, class Active = MemPoolContext>
auto snapshot_of_a_pool(int) -> decltype(Active(nullptr), Pool().use_count(), SnapshotInfo())
{
    Pool pool;
    Active active(&pool);

    return snapshot();
}

template <class Allocator = CUDAAllocator>
auto snapshot_of_a_pool(long) -> decltype(std::declval<Allocator>().snapshot(POOL))
{
    return static_cast<Allocator *>(get())->snapshot(POOL);
}

[[maybe_unused]] SnapshotInfo snapshot_of_a_pool(...)
{
    return {}; // 2.5 has no such thing
}

void a_pools_snapshot_has_only_the_pool()
{
    DataPtr ordinary = tensor(MIB);

    EXPECT(snapshot_of_a_pool(0).segments.empty() && !snapshot().segments.empty());
}

// Such as one that holds only a tensor of another process. Opening a GPU shares pages with it.
void a_peer_is_opened_before_it_allocates()
{
    bool is_open = false;

    enablePeerAccess(1, 0);
    allocsim_torch_statistics(
        1, [](void *flag, const char *, uint64_t) { *static_cast<bool *>(flag) = true; }, &is_open);
    EXPECT(is_open);
}

void both_share_one_limit()
{
    std::vector<size_t> refused;
    DataPtr pooled;

    record_history(true);
    attachOutOfMemoryObserver([&](int64_t, size_t size, size_t, size_t) {
        refused.push_back(size);
        EXPECT(snapshot().device_traces[0].back().action_ == TraceEntry::OOM);
    });
    setMemoryFraction(0.25, 0);
    tensor(200 * MIB);
    in_pool([&] { pooled = tensor(150 * MIB); });
    EXPECT(has(failure_of<OutOfMemoryError>([] { tensor(120 * MIB); }), "CUDA out of memory"));

    DataPtr ordinary = tensor(60 * MIB);
    in_pool([] { EXPECT(!failure_of<OutOfMemoryError>([] { tensor(70 * MIB); }).empty()); });
    pooled.clear();
    releasePool(0, POOL);
    releasePool(0, POOL);
    tensor(130 * MIB);
    EXPECT((refused == std::vector<size_t>{120 * MIB, 70 * MIB}));
    EQUAL(stats().num_ooms, 2);
    EXPECT(stats().reserved_bytes[0].peak <= TOTAL / 4);
}

struct Profiler : MemoryReportingInfoBase {
    std::vector<std::pair<int64_t, size_t>> reports;

    void reportMemoryUsage(void *, int64_t change, size_t allocated, size_t, Device) override
    {
        reports.emplace_back(change, allocated);
    }

    bool memoryProfilingEnabled() const override
    {
        return true;
    }
};

void other_callers_are_served()
{
    auto profiler = std::make_shared<Profiler>();
    DataPtr kept = tensor(1024);
    size_t largest = 0, size = 0;

    {
        DebugInfoGuard profiling(DebugInfoKind::PROFILER_STATE, profiler);
        tensor(2048);
    }
    EXPECT((profiler->reports == decltype(profiler->reports){{2048, 3072}, {-2048, 1024}}));
    cacheInfo(0, &largest);
    EXPECT(largest > TOTAL / 2 && largest <= TOTAL);
    EXPECT(uintptr_t(kept.get()) - uintptr_t(getBaseAllocation(kept.get(), &size)) + 1024 <= size);
    EXPECT(!tensor(0) && !raw_alloc(0) && name() == "allocsim");
    raw_delete(nullptr);
    EXPECT(has(failure_of<Error>([&] { raw_delete(&size); }), "invalid device pointer"));
    EXPECT(has(failure_of<Error>([] { getDeviceStats(5); }), "Invalid device"));
}

void mapped_pages_stay_in_the_process()
{
    DataPtr data = tensor(MIB);

    EXPECT(has(failure_of<Error>([&] { shareIpcHandle(data.get()); }), "use_mem_pool"));
}

void another_gpus_stream_holds_a_tensor()
{
    DataPtr data = tensor(30 * MIB);
    void *address = data.get();

    recordStream(data, getDefaultCUDAStream(1)); // the same handle as its own stream's
    data.clear();
    EXPECT(tensor(30 * MIB).get() != address);
    C10_CUDA_CHECK(cudaDeviceSynchronize());
    tensor(1);
    EQUAL(stats().active[0].current, 0);
}

void threads_share_it_all()
{
    std::vector<std::thread> threads;

    record_history(true);
    for (int i = 0; i < 3; i++)
        threads.emplace_back([i] {
            CUDAStreamGuard guard(getStreamFromPool());

            for (int64_t size = 1; size < 4 * MIB; size += 20000) {
                DataPtr data = tensor(size);

                recordStream(data, getDefaultCUDAStream());
                if (i == 0)
                    in_pool([&] { tensor(size); });
                if (i == 1 && size % 200000 == 1)
                    snapshot();
            }
        });
    for (std::thread &thread : threads)
        thread.join();
    check_snapshot();
    EQUAL(stats().allocation[0].current, 0);
}

} // namespace

int main(int argc, char **argv)
{
#define CASE(name)  \
    {               \
#name, name \
    }
    const std::map<std::string, void (*)()> cases = {
        CASE(statistics_equal_pytorchs),
        CASE(snapshots_add_up),
        CASE(graphs_are_captured),
        CASE(pools_are_checkpointed),
        CASE(pools_live_beside_the_policy),
        CASE(pools_reuse_what_another_stream_used),
        CASE(checkpoints_outlive_another_streams_use),
        CASE(tensors_are_collected_while_another_thread_counts),
        CASE(gradients_outlast_the_optimizer),
        CASE(gradients_stay_mapped_for_the_optimizer),
        CASE(refusals_give_the_figures),
        CASE(a_pools_snapshot_has_only_the_pool),
        CASE(a_peer_is_opened_before_it_allocates),
        CASE(both_share_one_limit),
        CASE(other_callers_are_served),
        CASE(mapped_pages_stay_in_the_process),
        CASE(another_gpus_stream_holds_a_tensor),
        CASE(threads_share_it_all),
    };

    alarm(60); // a deadlock fails
    try {
        TORCH_CHECK(argc == 3 && allocsim_torch_choose(argv[1]), allocsim_torch_error());
        native = start_without_libtorch();
        cases.at(argv[2])();
    } catch (const Error &error) {
        std::printf("%s: %s\n", argv[1], error.what_without_backtrace());
        return 1;
    }
}
