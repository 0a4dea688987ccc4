"""The shapes of the commands' JSON, for type checkers and editors. Times are in nanoseconds."""

from typing import Literal, TypedDict


class ProcessName(TypedDict):
    pid: int
    rank: int | None


class Diagnostic(TypedDict):
    code: str
    severity: Literal["warning", "note"]
    process: ProcessName | None
    text: str


# info


class _Ending(TypedDict):
    how: Literal["running", "exit", "signal", "exec", "unknown"]


class Ending(_Ending, total=False):
    status: int
    signal: int


class Device(TypedDict):
    id: int
    kind: Literal["CPU", "GPU"]
    index: int
    name: str
    vendor: str
    product: str
    label: str | None
    properties: dict[str, int]


class Count(TypedDict):
    kept: int
    lost: int


class UntimedKernel(TypedDict):
    name: str
    launches: int
    correlation: int
    is_suspect: bool


class GpuError(TypedDict):
    name: str
    code: int
    is_sticky: bool
    time_ns: int
    call: str | None
    thread: int | None
    correlation: int | None
    untimed_kernels: list[UntimedKernel]


class Process(TypedDict):
    file: str
    host: str
    pid: int
    parent_pid: int | None
    exec_count: int
    rank: int | None
    world_size: int | None
    command: list[str]
    environment: dict[str, str]
    start_ns: int
    end_ns: int
    wall_offset_ns: int | None
    ending: Ending
    error: GpuError | None
    watermark_ns: int | None
    pauses_ns: list[list[int]]
    runtimes: list[str]
    devices: list[Device]
    counts: dict[str, Count]


class Info(TypedDict):
    processes: list[Process]
    missing: list[str]
    diagnostics: list[Diagnostic]


# summary


class Row(TypedDict):
    name: str
    count: int
    total_ns: int
    mean_ns: float
    min_ns: int | None
    max_ns: int | None
    stddev_ns: float | None
    bytes: int | None


class Summary(TypedDict):
    kernels: list[Row]
    copies: list[Row]
    markers: list[Row]
    collective_calls: list[Row]
    mpi_calls: list[Row]
    operators: list[Row]
    python_functions: list[Row]
    runtime_calls: list[Row]
    driver_calls: list[Row]
    allocations: list[Row]
    scratch: list[Row]
    paging: list[Row]
    graph_launches: list[Row]
    barriers: list[Row]
    openmp: list[Row]
    rocdecode_calls: list[Row]
    rocjpeg_calls: list[Row]
    other_calls: list[Row]
    missing: list[str]
    diagnostics: list[Diagnostic]


# analyze


class Times(TypedDict):
    count: int
    total_ns: int
    jitter_ns: float
    quickest_total_ns: int


class Instance(TypedDict):
    start_ns: int
    duration_ns: int
    device: int | None
    thread: int | None


class Finding(TypedDict):
    fault: str
    at_stake_ns: int
    share: float | None
    in_steady_loop: bool
    title: str
    evidence: str
    next_step: str
    processes: list[int]
    worst: Instance | None


class Breakdown(TypedDict):
    start_ns: int
    end_ns: int
    compute_ns: int
    exposed_communication_ns: int
    exposed_copy_ns: int
    idle_ns: int
    paused_ns: int
    hidden_communication_ns: int
    hidden_copy_ns: int


class IdleShare(TypedDict):
    cause: str
    name: str | None
    idle_ns: int


class IdleGap(TypedDict):
    start_ns: int
    duration_ns: int
    host: IdleShare
    next_work: str


class Idle(TypedDict):
    gap_count: int
    recording_ns: int
    by_cause: list[IdleShare]
    by_activity: list[IdleShare]
    longest_gaps: list[IdleGap]


class SteadyLoop(TypedDict):
    start_ns: int
    end_ns: int
    paused_ns: int
    idle: Idle


class PeakMemory(TypedDict):
    bytes: int
    at_ns: int
    kind: Literal["tensors", "allocations"]


class MemoryLevel(TypedDict):
    time_ns: int
    used_bytes: int
    reserved_bytes: int | None


class Holder(TypedDict):
    name: str | None
    bytes: int
    blocks: int


class Holders(TypedDict):
    by_line: list[Holder]
    by_module: list[Holder]
    by_phase: list[Holder]
    unrecorded_bytes: int


class FailedRequest(TypedDict):
    at_ns: int
    bytes: int
    line: str | None
    used_bytes: int
    reserved_bytes: int | None
    holders: Holders | None


class Memory(TypedDict):
    capacity_bytes: int | None
    reserved_bytes: int | None
    timeline: list[MemoryLevel]
    at_peak: Holders | None
    failure: FailedRequest | None


class Throughput(TypedDict):
    flops: float
    flops_per_second: float
    peak_share: float | None
    modelled_share: float


class WithPauses(TypedDict):
    span_ns: int
    busy_ns: int


class Throttling(TypedDict):
    duration_ns: int
    reason: str
    clock_mhz: float | None
    lost_ns: int


class Sensors(TypedDict):
    clock_mhz: float | None
    memory_clock_mhz: float | None
    power_watts: float | None
    full_clock_mhz: int | None
    temperature_celsius: float | None
    memory_used_bytes: int | None
    throttling: Throttling | None
    joules_per_step: float | None
    step_joules: list[float]


class Utilisation(TypedDict):
    duration_ns: int
    sm_percent: float
    tensor_percent: float
    memory_bytes_per_second: float


class Gpu(TypedDict):
    index: int
    name: str | None
    time: Breakdown
    with_pauses: WithPauses | None
    idle: Idle
    steady_loop: SteadyLoop | None
    peak_memory: PeakMemory | None
    memory: Memory | None
    throughput: Throughput | None
    sensors: Sensors | None
    utilisation: Utilisation | None


class SlowStep(TypedDict):
    index: int
    start_ns: int
    duration_ns: int


class Distribution(TypedDict):
    time: Times
    median_ns: int
    median_deviation_ns: int
    p10_ns: int
    p95_ns: int
    longest_ns: list[int]


class Stall(TypedDict):
    start_ns: int
    duration_ns: int
    usual_ns: int | None
    is_unfinished: bool
    finding: Finding


class Steps(TypedDict):
    source: Literal["ranges", "optimizer", "kernels"]
    name: str
    count: int
    median_ns: int
    min_ns: int
    max_ns: int
    steady: Times | None
    period: Times | None
    wall_time: Distribution
    kernel_time: Distribution
    outlier_count: int
    outliers: list[SlowStep]
    findings: list[Finding]
    utilisation: Utilisation | None


class ProcessTime(TypedDict):
    label: str
    host: str | None
    pid: int | None
    rank: int | None
    world_size: int | None
    kernel_count: int
    kernel_time: Times | None
    gpus: list[Gpu]
    steps: Steps | None
    other_steps: list[Steps]
    stalls: list[Stall]


class RangeTime(TypedDict):
    path: list[str]
    inclusive: Times
    exclusive_ns: int
    kernel_count: int
    copy_ns: int
    utilisation: Utilisation | None


class KernelTime(TypedDict):
    name: str
    time: Times


class OperatorTime(TypedDict):
    name: str
    shapes: list[list[int] | list[list[int]]] | None
    types: list[str] | None
    model: str | None
    module: str | None
    phase: Literal["forward", "backward", "recomputation", "optimizer"] | None
    category: str | None
    count: int
    gpu_ns: int
    jitter_ns: float
    quickest_total_ns: int
    flops: float | None
    bytes: float | None
    flops_per_second: float | None
    bytes_per_second: float | None
    modelled_ns: int
    roofline_share: float | None


class RankTime(TypedDict):
    process: int
    compute_ns: int
    collective_count: int
    transfer_ns: int | None
    wait_ns: int | None
    last_count: int | None
    delay_ns: int | None
    mpi_idle_ns: int | None


class Absentee(TypedDict):
    communicator_rank: int | None
    process: int | None
    last_in: str | None


class Hang(TypedDict):
    communicator: str
    operation: str
    sequence: int | None
    wait_ns: int
    arrived: list[int]
    absent: list[Absentee]


class Analysis(TypedDict):
    findings: list[Finding]
    processes: list[ProcessTime]
    kernel_time: Times | None
    unattributed_ns: int | None
    ranges: list[RangeTime]
    kernels: list[KernelTime]
    operators: list[OperatorTime]
    ranks: list[RankTime]
    is_gpu_shared: bool
    hangs: list[Hang]
    notes: list[str]
    missing: list[str]
    diagnostics: list[Diagnostic]


# operators


class Operators(TypedDict):
    operators: list[OperatorTime]
    missing: list[str]
    diagnostics: list[Diagnostic]


# flame


class StackFrame(TypedDict):
    name: str
    kind: Literal["range", "python", "operator", "kernel", "copy", "other"]


class StackNode(TypedDict):
    depth: int
    frame: int
    total_ns: int
    count: int


class Stacks(TypedDict):
    frames: list[StackFrame]
    nodes: list[StackNode]
    diagnostics: list[Diagnostic]


# diff


class Change(TypedDict):
    name: str
    verdict: Literal["slower", "faster", "within_noise", "added", "removed"]
    before: Times | None
    after: Times | None
    change_percent: float | None
    median_change_percent: float | None
    quickest_change_percent: float | None
    noise_percent: float | None
    regressed: bool


class ClockChange(TypedDict):
    before_mhz: float
    after_mhz: float
    reason: str


class Diff(TypedDict):
    kernel_time: Change
    step_time: Change | None
    step_period: Change | None
    step_kernel_time: Change | None
    other_steps: list[Change]
    kernels: list[Change]
    ranges: list[Change]
    operators: list[Change]
    is_gpu_shared: bool
    throttling: ClockChange | None
    fail_above_percent: float | None
    regressed: bool
    undecided: str | None
    missing_before: list[str]
    missing_after: list[str]
    diagnostics_before: list[Diagnostic]
    diagnostics_after: list[Diagnostic]
