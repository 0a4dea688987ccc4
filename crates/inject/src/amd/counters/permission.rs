//! Asks the kernel driver to count every process's work on a GPU.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

/// `AMDKFD_IOC_PROFILER` in AMD's packaged driver, and in Linux's own.
pub const NUMBERS: [u8; 2] = [0x86, 0x28];
pub const COUNTERS: u32 = 0;
pub const VERSION: u32 = 2;

/// An operation, and then a union. The driver takes a struct of any size.
type Arguments = [u32; 10];

/// `gpu` is the kernel driver's id for it. The driver undoes this when the process ends. An error
/// is a sentence for the user.
pub fn count_all_processes_on(gpu: Option<u32>) -> Result<(), String> {
    let Err(error) = lock(gpu.unwrap_or(0)) else { return Ok(()) };
    let remedy = match error.raw_os_error() {
        Some(libc::EALREADY) => return Ok(()),
        Some(libc::EPERM | libc::EACCES) => {
            "that needs the capability CAP_PERFMON. Run as root, or give the container `--cap-add PERFMON`"
        }
        Some(libc::EBUSY) => "another process is counting there. Count in one process at a time",
        _ => "this driver can't be asked for that. Use a newer amdgpu",
    };
    Err(format!("A GPU's counters may leave out other processes' work: {remedy}."))
}

fn lock(gpu: u32) -> io::Result<()> {
    let driver = File::options().read(true).write(true).open("/dev/kfd")?;
    let ask = |number: u8, mut arguments: Arguments| {
        let request = libc::_IOWR::<Arguments>(b'K'.into(), number.into());
        // SAFETY: the request states the size of `arguments`, and these operations hold no address.
        let status = unsafe { libc::ioctl(driver.as_raw_fd(), request, &raw mut arguments) };
        if status == 0 { Ok((number, arguments)) } else { Err(io::Error::last_os_error()) }
    };
    let operation = |first| std::array::from_fn(|at| if at == 0 { first } else { 0 });
    let [packaged, own] = NUMBERS;
    let (number, answer) =
        ask(packaged, operation(VERSION)).or_else(|_| ask(own, operation(VERSION)))?;
    // The drivers align the union differently. It is where the version came back.
    let union = if answer[1] == 0 { 2 } else { 1 };
    let mut arguments = operation(COUNTERS);
    let lock = 1;
    let for_all_queues = 1;
    arguments[union..union + 3].copy_from_slice(&[gpu, lock, for_all_queues]);
    ask(number, arguments).map(drop)
}
