//! Code objects, and the kernels in them. A dispatch names its kernel only by an address.

use std::mem::MaybeUninit;
use std::sync::Mutex;

use foldhash::HashMap;
use wavetap_wire::Metadata;
use wavetap_wire::activity::{AmdCode, Code};
use wavetap_wire::metadata::CodeObject;

use super::hsa::{self, Agent, Data, Executable, Functions, GetInfo, Handle, SUCCESS, Status};
use super::{Runtime, runtime};
use crate::amd::state::ProcessState;
use crate::state::thread;
use crate::tracing::collector::ActivitySource;
use crate::{guard, lock, lossy};

pub const UNKNOWN_NAME: &[u8] = b"<unknown kernel>";

/// The loaded kernels, by the address of the kernel's descriptor.
pub type Symbols = Mutex<HashMap<u64, Symbol>>;

/// A kernel that is loaded: its name, and the resources that its code needs.
pub struct Symbol {
    pub name: Vec<u8>,
    pub code: Code,
    /// The address of the host's copy of its descriptor.
    pub descriptor: usize,
    pub wave_size: u32,
    executable: Executable,
}

/// The first version of AMD's loader extension that has all of these.
#[repr(C)]
struct Loader {
    host_address: unsafe extern "C" fn(u64, *mut *const Descriptor) -> Status,
    unused: [usize; 2],
    iterate_code_objects: unsafe extern "C" fn(Executable, CodeObjectVisitor, Data) -> Status,
    code_object_info: GetInfo,
}

type CodeObjectVisitor = unsafe extern "C" fn(Executable, Handle, Data) -> Status;

/// A kernel descriptor, as LLVM's AMDGPU guide lays it out.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Descriptor {
    unused: [u32; 4],
    entry_offset: i64,
    reserved: [u32; 5],
    resources3: u32,
    resources1: u32,
    resources2: u32,
    properties: u16,
}

pub fn hook(hooks: &mut Functions) {
    hooks.executable_freeze = freeze;
    hooks.executable_destroy = destroy;
}

unsafe extern "C" fn freeze(executable: Executable, options: Data) -> Status {
    let runtime = runtime();
    // SAFETY: the program's own call.
    let status = unsafe { (runtime.real.executable_freeze)(executable, options) };
    if status == SUCCESS && runtime.is_traced() {
        guard(|| Loaded::new(runtime, executable).map(|loaded| loaded.learn()));
    }
    status
}

/// Other code may be loaded at the same addresses next, so what has run is named first.
unsafe extern "C" fn destroy(executable: Executable) -> Status {
    let runtime = runtime();
    if runtime.is_traced() {
        guard(|| {
            runtime.collect();
            lock(&runtime.symbols).retain(|_, symbol| symbol.executable != executable);
        });
    }
    // SAFETY: the program's own call.
    unsafe { (runtime.real.executable_destroy)(executable) }
}

/// An executable that has just been frozen, and so is live.
struct Loaded {
    runtime: &'static Runtime,
    loader: Loader,
    executable: Executable,
}

impl Loaded {
    fn new(runtime: &'static Runtime, executable: Executable) -> Option<Loaded> {
        const LOADER_EXTENSION: u16 = 0x201;
        let mut loader = MaybeUninit::<Loader>::uninit();
        let get = runtime.real.system_get_major_extension_table;
        let bytes = size_of::<Loader>();
        // SAFETY: on success the runtime has filled in as many bytes as it was offered.
        let loader = unsafe {
            (get(LOADER_EXTENSION, 1, bytes, loader.as_mut_ptr().cast()) == SUCCESS)
                .then(|| loader.assume_init())
        };
        Some(Loaded { runtime, loader: loader?, executable })
    }

    fn learn(&self) {
        unsafe extern "C" fn visit(_: Executable, object: Handle, data: Data) -> Status {
            // SAFETY: `data` is from `visited`.
            unsafe { hsa::visit(object, data) }
        }
        // SAFETY: the executable is live, and `visit` takes `data` for what it is.
        let iterate =
            |_, data| unsafe { (self.loader.iterate_code_objects)(self.executable, visit, data) };
        for (agent, object) in
            hsa::visited(iterate).into_iter().filter_map(|handle| self.code_object(handle))
        {
            let kernels = self
                .symbols(agent)
                .into_iter()
                .filter_map(|handle| self.kernel(handle, agent, &object));
            let kernels: Vec<_> = kernels.collect();
            lock(&self.runtime.symbols).extend(kernels);
            thread::write_metadata(Metadata::CodeObject(object));
        }
    }

    fn code_object(&self, handle: Handle) -> Option<(Agent, CodeObject)> {
        const AGENT: u32 = 3;
        const STORAGE: [u32; 2] = [5, 6];
        const LOAD: [u32; 3] = [8, 9, 10];
        const URI: [u32; 2] = [11, 12];
        let get = self.loader.code_object_info;
        // SAFETY: the code object is live, and none of these attributes is wider than a word.
        let word = |attribute| unsafe { hsa::info::<u64>(get, handle, attribute) };
        let agent = word(AGENT)?;
        let [delta, base, size] = LOAD.map(word);
        let [memory_base, memory_size] = STORAGE.map(word);
        let object = CodeObject {
            id: ProcessState::get().code_object_numbers.next() as u32,
            device: self.runtime.agents.get(agent)?.device,
            // SAFETY: these are the attributes of the URI's length and text.
            uri: lossy(&unsafe { text(get, handle, URI) }?),
            load_base: base?,
            load_size: size?,
            load_delta: delta? as i64,
            memory: memory_base.zip(memory_size).filter(|&(base, _)| base != 0),
        };
        Some((agent, object))
    }

    fn symbols(&self, agent: Agent) -> Vec<Handle> {
        unsafe extern "C" fn visit(_: Executable, _: Agent, symbol: Handle, data: Data) -> Status {
            // SAFETY: `data` is from `visited`.
            unsafe { hsa::visit(symbol, data) }
        }
        let iterate = self.runtime.real.executable_iterate_agent_symbols;
        // SAFETY: the executable and the agent are live, and `visit` takes `data` for what it is.
        hsa::visited(|_, data| unsafe { iterate(self.executable, agent, visit, data) })
    }

    /// The symbol and its address, if it is a kernel of this code object.
    fn kernel(&self, symbol: Handle, agent: Agent, object: &CodeObject) -> Option<(u64, Symbol)> {
        const KIND: u32 = 0;
        const KERNEL: u64 = 1;
        const NAME: [u32; 2] = [1, 2];
        const SIZES: [u32; 4] = [11, 12, 13, 14];
        const ADDRESS: u32 = 22;
        let get = self.runtime.real.executable_symbol_get_info;
        // SAFETY: the symbol is live, and none of these attributes is wider than a word.
        let word = |attribute| unsafe { hsa::info::<u64>(get, symbol, attribute) };
        let address = (word(KIND)? == KERNEL).then(|| word(ADDRESS))??;
        if address.checked_sub(object.load_base)? >= object.load_size {
            return None;
        }
        let [argument_bytes, argument_alignment, static_lds, static_scratch] =
            SIZES.map(|attribute| word(attribute).unwrap_or(0) as u32);
        let (copy, descriptor) = self.descriptor(address)?;
        let [vector_registers, accumulator_registers, scalar_registers] =
            descriptor.registers(&self.runtime.agents.get(agent)?.name);
        let amd = AmdCode {
            code_object: object.id,
            descriptor: address,
            entry_offset: descriptor.entry_offset,
            argument_bytes,
            argument_alignment,
            accumulator_registers,
            scalar_registers,
        };
        let code = Code { static_lds, static_scratch, vector_registers, amd: Some(amd) };
        // SAFETY: these are the attributes of the name's length and text.
        let name = unsafe { text(get, symbol, NAME) }?;
        let wave_size = descriptor.wave_size();
        let executable = self.executable;
        Some((address, Symbol { name, code, descriptor: copy, wave_size, executable }))
    }

    /// The loader's copy and its address, since the host may not be able to read the device's.
    fn descriptor(&self, address: u64) -> Option<(usize, Descriptor)> {
        let mut copy = std::ptr::null();
        // SAFETY: on success `copy` is null or points to the host's copy of a 64-byte descriptor.
        unsafe {
            ((self.loader.host_address)(address, &mut copy) == SUCCESS && !copy.is_null())
                .then(|| (copy as usize, copy.read_unaligned()))
        }
    }
}

/// # Safety
/// `object` is live, and the attributes are a 32-bit length and a text of that length.
unsafe fn text(get: GetInfo, object: Handle, [length, text]: [u32; 2]) -> Option<Vec<u8>> {
    // SAFETY: the caller's promise. One more byte is offered, for runtimes that end the text.
    unsafe {
        let length = hsa::info::<u32>(get, object, length)? as usize;
        let mut bytes = vec![0; length + 1];
        let status = get(object, text, bytes.as_mut_ptr().cast());
        bytes.truncate(length);
        (status == SUCCESS).then_some(bytes)
    }
}

impl Descriptor {
    fn wave_size(&self) -> u32 {
        if self.properties & 1 << 10 != 0 { 32 } else { 64 }
    }

    /// The vector, accumulator and scalar registers that a wave is given, which are whole blocks.
    fn registers(&self, architecture: &str) -> [u32; 3] {
        let vector_blocks = (self.resources1 & 0x3f) + 1;
        let scalar = ((self.resources1 >> 6 & 0xf) / 2 + 1) * 16;
        match architecture.trim_start_matches("gfx").as_bytes() {
            // One file holds both kinds, and the descriptor says where the accumulators start.
            b"90a" | [b'9', b'4' | b'5', _] => {
                let vector = ((self.resources3 & 0x3f) + 1) * 4;
                [vector, (vector_blocks * 8).saturating_sub(vector), scalar]
            }
            b"908" => [vector_blocks * 4, vector_blocks * 4, scalar],
            [_, _, _] => [vector_blocks * 4, 0, scalar],
            _ => [vector_blocks * if self.wave_size() == 32 { 8 } else { 4 }, 0, 128],
        }
    }
}
