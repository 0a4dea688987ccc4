//! What `/proc/PID/stat` says of a process.

/// The fields of `/proc/PID/stat` that wavetap uses.
pub struct Stat {
    /// In clock ticks since boot. With the pid, it names one process for good.
    pub start: u64,
    /// Whether its main thread is running, or waits only for a processor or for memory.
    pub is_at_work: bool,
    /// As `wait` would give it, if the process has ended and its parent has yet to ask.
    pub exit_status: Option<i32>,
}

impl Stat {
    /// `process` is a pid, or `self`.
    pub fn read(process: &str) -> Option<Stat> {
        let text = std::fs::read(format!("/proc/{process}/stat")).ok()?;
        // The second field is the program's name in brackets, and may hold any bytes.
        let rest = str::from_utf8(text.rsplit(|&byte| byte == b')').next()?).ok()?;
        let field = |number: usize| rest.split_whitespace().nth(number - 3);
        // A main thread that has exited is a zombie too, while the others run on.
        let has_ended = matches!(field(3)?, "Z" | "X") && matches!(field(20)?, "0" | "1");
        let exit_status = has_ended.then(|| field(52)?.parse().ok()).flatten();
        let is_at_work = matches!(field(3)?, "R" | "D");
        Some(Stat { start: field(22)?.parse().ok()?, is_at_work, exit_status })
    }
}
