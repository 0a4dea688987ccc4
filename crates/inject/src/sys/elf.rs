//! The program and its loaded libraries, and the slots that the loader fills with their imports.

use std::ffi::{OsStr, c_char, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::slice;
use std::sync::atomic::{AtomicUsize, Ordering::Release};

use libc::{Elf64_Phdr, Elf64_Rela, Elf64_Sym};

use crate::c_bytes;

const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;

/// The relocations that store a symbol's address: in data, in the GOT, and for the PLT.
#[cfg(target_arch = "x86_64")]
const ADDRESS_RELOCATIONS: [u32; 3] = [1, 6, 7];
#[cfg(target_arch = "x86_64")]
pub const PAGE: usize = 4096;

/// The program or a shared library, as it is loaded.
#[derive(Clone)]
pub struct Object {
    /// Empty for the program.
    pub path: PathBuf,
    /// What was added to the addresses in the file.
    pub base: usize,
    /// How many objects the process had unloaded by now.
    pub unloads: u64,
    segments: Vec<Elf64_Phdr>,
}

/// In order of loading.
pub fn objects() -> Vec<Object> {
    unsafe extern "C" fn note(info: *mut libc::dl_phdr_info, _: usize, all: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid entry, and the pointer to `all` below.
        unsafe {
            let info = &*info;
            (*all.cast::<Vec<Object>>()).push(Object {
                path: OsStr::from_bytes(c_bytes(info.dlpi_name)).into(),
                base: info.dlpi_addr as usize,
                unloads: info.dlpi_subs,
                segments: slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()).into(),
            });
        }
        0
    }
    let mut all = Vec::<Object>::new();
    // SAFETY: `note` takes its argument for what it is, and only during this call.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut all).cast()) };
    all
}

impl Object {
    pub fn contains(&self, address: usize) -> bool {
        self.ranges(libc::PT_LOAD, 0).any(|range| range.contains(&address))
    }

    /// The segments of this kind that have these permissions.
    fn ranges(&self, kind: u32, flags: u32) -> impl Iterator<Item = Range<usize>> {
        let is_one = move |one: &&Elf64_Phdr| one.p_type == kind && one.p_flags & flags == flags;
        self.segments.iter().filter(is_one).map(|segment| {
            let start = self.base + segment.p_vaddr as usize;
            start..start + segment.p_memsz as usize
        })
    }

    /// Gives `visit` the name and the slot of each symbol that this takes from another object.
    ///
    /// # Safety
    /// The object stays loaded meanwhile.
    pub unsafe fn imports(&self, mut visit: impl FnMut(&[u8], &AtomicUsize)) -> Option<()> {
        let dynamic = self.ranges(libc::PT_DYNAMIC, 0).next()?;
        // SAFETY: that segment is pairs of a tag and a value.
        let entries: &[[usize; 2]] =
            unsafe { slice::from_raw_parts(dynamic.start as _, dynamic.len() / 16) };
        let value = |tag| Some(entries.iter().take_while(|e| e[0] != 0).find(|e| e[0] == tag)?[1]);
        // The loader has added the base already, unless the segment is read-only.
        let address = |tag| value(tag).map(|at| if at < self.base { self.base + at } else { at });
        let names = address(DT_STRTAB)? as *const c_char;
        let symbols = address(DT_SYMTAB)? as *const Elf64_Sym;
        let table = |(start, bytes)| -> Option<&[Elf64_Rela]> {
            let length = value(bytes)? / size_of::<Elf64_Rela>();
            let start = address(start).filter(|_| length > 0)?;
            // SAFETY: the loader has just been through the same table.
            Some(unsafe { slice::from_raw_parts(start as _, length) })
        };
        let tables = [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)].map(table);
        for entry in tables.into_iter().flatten().flatten() {
            let slot = self.base + entry.r_offset as usize;
            if ADDRESS_RELOCATIONS.contains(&(entry.r_info as u32)) && slot.is_multiple_of(8) {
                // SAFETY: the loader has used the same symbol, name and slot.
                unsafe {
                    let symbol = &*symbols.add((entry.r_info >> 32) as usize);
                    if symbol.st_shndx == 0 && entry.r_addend == 0 {
                        let name = c_bytes(names.add(symbol.st_name as usize));
                        visit(name, AtomicUsize::from_ptr(slot as _));
                    }
                }
            }
        }
        Some(())
    }

    /// Writes to one of this object's slots, even if the loader has since made it read-only.
    pub fn store(&self, slot: &AtomicUsize, value: usize) {
        let address = slot.as_ptr() as usize;
        let page = |address: usize| address & !(PAGE - 1);
        let is_sealed = (self.ranges(libc::PT_GNU_RELRO, 0))
            .any(|range| (page(range.start)..page(range.end)).contains(&address));
        // SAFETY: the page stays readable, and ends as it began.
        let protect = |how| unsafe { libc::mprotect(page(address) as _, PAGE, how) } == 0;
        let is_data = self.ranges(libc::PT_LOAD, libc::PF_W).any(|range| range.contains(&address));
        if is_data && (!is_sealed || protect(libc::PROT_READ | libc::PROT_WRITE)) {
            slot.store(value, Release);
            if is_sealed {
                protect(libc::PROT_READ);
            }
        }
    }
}
