//! Another process's memory.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use bytemuck::Pod;

/// `/proc/PID/mem`. It stays with the program that was running when it was opened, so nothing that
/// was learnt of that one can be written into its successor.
pub struct Memory(pub File);

impl Memory {
    pub fn read<T: Pod>(&self, address: u64) -> io::Result<T> {
        let mut value = T::zeroed();
        self.0.read_exact_at(bytemuck::bytes_of_mut(&mut value), address)?;
        Ok(value)
    }

    pub fn read_all<T: Pod>(&self, range: Range<u64>) -> io::Result<Vec<T>> {
        let mut values = vec![T::zeroed(); (range.end - range.start) as usize / size_of::<T>()];
        self.0.read_exact_at(bytemuck::cast_slice_mut(&mut values), range.start)?;
        Ok(values)
    }

    /// As much of a C string as can be read, up to 512 bytes.
    pub fn text(&self, address: u64) -> String {
        let mut bytes = [0; 512];
        let _ = self.0.read_at(&mut bytes, address);
        let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
        String::from_utf8_lossy(text).into_owned()
    }

    /// Writes even to code, as a debugger does. The process gets its own copy of the page.
    pub fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all_at(bytes, address)
    }
}

/// One range of a process's address space.
pub struct Mapping {
    pub range: Range<u64>,
    /// The first thread's stack, which grows as it is needed.
    pub is_main_stack: bool,
}

impl Mapping {
    /// A line of `/proc/PID/maps`.
    pub fn parse(line: &str) -> Option<Mapping> {
        let (start, end) = line.split(' ').next()?.split_once('-')?;
        let address = |text| u64::from_str_radix(text, 16).ok();
        Some(Mapping {
            range: address(start)?..address(end)?,
            is_main_stack: line.ends_with(" [stack]"),
        })
    }
}
