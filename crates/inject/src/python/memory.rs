//! Two ways to read the interpreter's memory.

/// A way to read the interpreter's memory. A read that fails gives `None`.
pub trait Memory {
    fn bytes(&mut self, address: usize, length: usize) -> Option<&[u8]>;

    #[inline(always)]
    fn array<const N: usize>(&mut self, address: usize) -> Option<[u8; N]> {
        self.bytes(address, N)?.try_into().ok()
    }

    /// A word of the struct at `base`, unless that is null.
    #[inline(always)]
    fn word(&mut self, base: usize, offset: usize) -> Option<usize> {
        (base != 0).then(|| self.array(base.wrapping_add(offset)))?.map(usize::from_ne_bytes)
    }

    #[inline(always)]
    fn int(&mut self, base: usize, offset: usize) -> Option<i32> {
        self.array(base.wrapping_add(offset)).map(i32::from_ne_bytes)
    }
}

/// Reads directly, for the calling thread's frames. They are still while it is in our code, with
/// the GIL or without, and they keep their code objects alive, which never change.
pub struct OwnMemory(());

impl OwnMemory {
    /// # Safety
    /// It is used only for the calling thread's frames, by their interpreter's layout, and the
    /// interpreter is not finalised meanwhile.
    pub unsafe fn new() -> OwnMemory {
        OwnMemory(())
    }
}

impl Memory for OwnMemory {
    #[inline(always)]
    fn bytes(&mut self, address: usize, length: usize) -> Option<&[u8]> {
        // SAFETY: the promise that `new` was given.
        Some(unsafe { std::slice::from_raw_parts(address as *const u8, length) })
    }
}

/// Reads through the kernel, for another thread's frames, which may be freed at any moment. The
/// kernel copies them, so a bad address is an error and no fault.
pub struct CopiedMemory {
    pid: libc::pid_t,
    start: usize,
    copy: Vec<u8>,
}

impl CopiedMemory {
    /// Enough for all that is read of a frame or a code object.
    const WINDOW: usize = 256;

    pub fn new(pid: u32) -> CopiedMemory {
        CopiedMemory { pid: pid as libc::pid_t, start: 0, copy: Vec::new() }
    }

    fn fetch(&mut self, address: usize, length: usize) {
        // The page after may not be mapped.
        let rest_of_page = 4096 - address % 4096;
        self.copy.resize(length.max(Self::WINDOW.min(rest_of_page)), 0);
        let to = libc::iovec { iov_base: self.copy.as_mut_ptr().cast(), iov_len: self.copy.len() };
        let from = libc::iovec { iov_base: address as *mut _, ..to };
        // SAFETY: `to` is the vector's room, and the kernel checks `from`.
        let copied = unsafe { libc::process_vm_readv(self.pid, &to, 1, &from, 1, 0) };
        self.copy.truncate(copied.max(0) as usize);
        self.start = address;
    }
}

impl Memory for CopiedMemory {
    fn bytes(&mut self, address: usize, length: usize) -> Option<&[u8]> {
        if address < self.start || (address - self.start).saturating_add(length) > self.copy.len() {
            self.fetch(address, length);
        }
        self.copy[address - self.start..].get(..length)
    }
}
