//! ELF objects, read where they are loaded. Their files may be in another mount namespace, or have
//! been replaced by an upgrade since.

use std::ffi::CStr;
use std::io;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::memory::Memory;

const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_GNU_HASH: u64 = 0x6fff_fef5;
/// More than any real list has. An object may be unloaded as it is read, and leave anything behind.
pub const LONGEST_LIST: usize = 4096;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Segment {
    kind: u32,
    flags: u32,
    offset: u64,
    address: u64,
    physical_address: u64,
    file_size: u64,
    size: u64,
    alignment: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Symbol {
    name: u32,
    kind: u16,
    section: u16,
    value: u64,
    size: u64,
}

/// An object's program headers.
pub struct Layout {
    /// What was added to its addresses when it was loaded.
    bias: u64,
    segments: Vec<Segment>,
}

impl Layout {
    /// Of a shared library, which has its header at its base.
    pub fn of_library(memory: &Memory, base: u64) -> io::Result<Layout> {
        let offset = memory.read::<u64>(base + 32)?;
        let count = memory.read::<u16>(base + 56)?;
        Ok(Layout { bias: base, ..Layout::of_program(memory, base.wrapping_add(offset), count)? })
    }

    pub fn of_program(memory: &Memory, headers: u64, count: u16) -> io::Result<Layout> {
        let end = headers.saturating_add(u64::from(count) * size_of::<Segment>() as u64);
        let segments = memory.read_all::<Segment>(headers..end)?;
        let bias = match segments.iter().find(|segment| segment.kind == libc::PT_PHDR) {
            Some(own) => headers.wrapping_sub(own.address),
            // The loader, run as a program, has none. They follow its 64-byte header.
            None => headers.wrapping_sub(64),
        };
        Ok(Layout { bias, segments })
    }

    pub fn code(&self) -> impl Iterator<Item = Range<u64>> {
        let is_code = |it: &&Segment| it.kind == libc::PT_LOAD && it.flags & libc::PF_X != 0;
        self.segments.iter().filter(is_code).map(|segment| {
            let start = self.bias.wrapping_add(segment.address);
            start..start.wrapping_add(segment.size)
        })
    }

    pub fn object<'a>(&self, memory: &'a Memory) -> Option<Object<'a>> {
        let dynamic = self.segments.iter().find(|segment| segment.kind == libc::PT_DYNAMIC)?;
        Object::read(memory, self.bias, self.bias.wrapping_add(dynamic.address)).ok()
    }
}

/// An object's dynamic symbols.
pub struct Object<'a> {
    memory: &'a Memory,
    pub bias: u64,
    tags: Vec<[u64; 2]>,
}

impl<'a> Object<'a> {
    pub fn read(memory: &'a Memory, bias: u64, dynamic: u64) -> io::Result<Object<'a>> {
        let tags = (dynamic..u64::MAX)
            .step_by(16)
            .take(LONGEST_LIST)
            .map(|at| memory.read::<[u64; 2]>(at));
        let tags = tags.take_while(|tag| !matches!(tag, Ok([0, _]))).collect::<Result<_, _>>()?;
        Ok(Object { memory, bias, tags })
    }

    /// Where a symbol that this object defines is.
    pub fn symbol(&self, name: &CStr) -> Option<Range<u64>> {
        let symbols = self.table(DT_SYMTAB)?;
        let names = self.table(DT_STRTAB)?;
        let candidates = match self.table(DT_GNU_HASH) {
            Some(table) => self.gnu_bucket(table, name.to_bytes()),
            None => self.system_v_bucket(self.table(DT_HASH)?, name.to_bytes()),
        };
        candidates?.into_iter().find_map(|index| {
            let at = symbols + u64::from(index) * size_of::<Symbol>() as u64;
            let symbol = self.memory.read::<Symbol>(at).ok().filter(|it| it.section != 0)?;
            let start = self.bias.wrapping_add(symbol.value);
            let found = self.memory.text(names + u64::from(symbol.name));
            (found.as_bytes() == name.to_bytes()).then(|| start..start.saturating_add(symbol.size))
        })
    }

    /// glibc adds the bias to these in place, except where they are read-only.
    fn table(&self, tag: u64) -> Option<u64> {
        let [_, address] = *self.tags.iter().find(|entry| entry[0] == tag)?;
        let address = if address < self.bias { address.checked_add(self.bias)? } else { address };
        (address < 1 << 57).then_some(address)
    }

    fn word(&self, table: u64, index: u32) -> Option<u32> {
        self.memory.read(table + 4 * u64::from(index)).ok()
    }

    /// The symbols that may have this name.
    fn gnu_bucket(&self, table: u64, name: &[u8]) -> Option<Vec<u32>> {
        let hash =
            name.iter().fold(5381u32, |it, &byte| it.wrapping_mul(33).wrapping_add(byte.into()));
        let [count, first_hashed, filter_words, _] = self.memory.read::<[u32; 4]>(table).ok()?;
        let buckets = table + 16 + 8 * u64::from(filter_words);
        let hashes = buckets + 4 * u64::from(count);
        let mut found = Vec::new();
        for index in (self.word(buckets, hash.checked_rem(count)?)?..u32::MAX).take(LONGEST_LIST) {
            let entry = self.word(hashes, index.checked_sub(first_hashed)?)?;
            found.extend((entry | 1 == hash | 1).then_some(index));
            if entry & 1 == 1 {
                break;
            }
        }
        Some(found)
    }

    fn system_v_bucket(&self, table: u64, name: &[u8]) -> Option<Vec<u32>> {
        let hash = name.iter().fold(0u32, |hash, &byte| {
            let hash = (hash << 4).wrapping_add(byte.into());
            (hash ^ (hash >> 24 & 0xf0)) & 0x0fff_ffff
        });
        let count = self.word(table, 0)?;
        let buckets = table + 8;
        let chains = table + 8 + 4 * u64::from(count);
        let first = self.word(buckets, hash.checked_rem(count)?);
        let chain = std::iter::successors(first, |&index| self.word(chains, index));
        Some(chain.take_while(|&index| index != 0).take(LONGEST_LIST).collect())
    }
}
