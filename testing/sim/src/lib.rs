//! A simulated AMD kernel driver (KFD), for tests only.
//!
//! Preloaded into a program, this library lets AMD's unmodified HIP and HSA runtimes run without a
//! GPU. It plays three parts: the driver, which answers ioctls; the command processor, which takes
//! packets from AQL queues; and the copy engine, which takes commands from SDMA queues. Copies move
//! real data. Kernels only take time and scratch. Both are logged, as the truth to hold a profile against.
//!
//! Until a process opens `/dev/kfd`, all that the library does is redirect the topology's paths.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `WAVETAP_SIM_TOPOLOGY` | Folder that stands for KFD's topology. Without it there is no GPU |
//! | `WAVETAP_SIM_LOG` | Folder that receives a `PID.jsonl` per process |
//! | `WAVETAP_SIM_KERNEL_NS` | How long every kernel runs. By default, 2 to 40 µs |
//! | `WAVETAP_SIM_SLOW_KERNEL` | `WIDTH:NS`: kernels that are WIDTH work-items wide run for NS |
//! | `WAVETAP_SIM_PAGING` | `WIDTH:DROPPED`: kernels of that width raise paging events, and drop that many |
//! | `WAVETAP_SIM_NO_PERFMON` | If set, the process may not count other processes' work |

mod clock;
mod command_processor;
mod copy_engine;
mod counters;
mod doorbell;
mod driver;
mod drm;
mod events;
mod interpose;
mod ioctl;
mod log;
mod memory;
mod paging;
mod queues;
mod scratch;
mod settings;
mod topology;
