//! Reads a thread's frames, and names each by its function, file and line.

use std::hash::{BuildHasher, Hasher};
use std::sync::LazyLock;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};

use super::interpreter::Interpreter;
use super::layout::{BYTES, FIRST_SHIM_OWNER, LENGTH, Layout, STRING_STATE, TYPE};
use super::lines;
use super::memory::Memory;
use super::modules::ModuleCall;

/// A frame's name. It is thin, since many stacks are kept.
pub type Line = &'static String;

/// Of a deeper stack, the innermost are kept.
pub const DEEPEST: usize = 128;
/// A program may compile code without end.
const MOST_LINES: usize = 100_000;
const LONGEST_TEXT: usize = 1024;
const LONGEST_TABLE: usize = 16 << 20;

static OUTER_FRAMES: LazyLock<String> = LazyLock::new(|| "(outer frames)".into());
static OTHER_LINES: LazyLock<String> = LazyLock::new(|| "(other lines)".into());

/// A thread's innermost frame, and where that has got to.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct TopFrame {
    frame: usize,
    instruction: i32,
}

impl TopFrame {
    #[inline]
    pub fn of(memory: &mut impl Memory, layout: &Layout, thread_state: usize) -> Option<TopFrame> {
        let frame = layout.to_frame.iter().try_fold(thread_state, |at, &by| memory.word(at, by))?;
        let instruction = if frame == 0 { 0 } else { memory.int(frame, layout.instruction)? };
        Some(TopFrame { frame, instruction })
    }
}

/// Reads stacks, with a cache of the name of each frame.
#[derive(Default)]
pub struct Reader {
    /// By [`CodeLocation::digest`], each with whether it calls a module. `None` for an instruction
    /// that has no line.
    locations: HashMap<u64, Option<(Line, bool)>>,
    /// The same for PyTorch's own functions, by addresses alone, which spares a look at their texts.
    /// Those are never compiled again in the place of the old.
    installed: HashMap<CodeLocation, (Line, bool)>,
    lines: Lines,
    pub has_met_new_code: bool,
}

/// The names of frames, each kept once and for good.
#[derive(Default)]
pub struct Lines(HashSet<Line>);

impl Lines {
    pub fn keep(&mut self, name: String) -> Line {
        match self.0.get(&name) {
            Some(known) => known,
            None if self.0.len() == MOST_LINES => &OTHER_LINES,
            None => {
                let line = &*Box::leak(Box::new(name));
                self.0.insert(line);
                line
            }
        }
    }
}

impl Reader {
    /// Makes `stack` the frames from the outermost to `top`, and `modules` those that they call.
    pub fn read(
        &mut self,
        memory: &mut impl Memory,
        python: &Interpreter,
        top: TopFrame,
        stack: &mut Vec<Line>,
        modules: &mut Vec<ModuleCall>,
    ) -> Option<()> {
        stack.clear();
        modules.clear();
        let mut frame = top.frame;
        // Shims may be every other frame, and a frame that has been freed may lead to itself.
        for _ in 0..3 * DEEPEST {
            if frame == 0 || stack.len() == DEEPEST {
                break;
            }
            let previous = memory.word(frame, python.layout.previous)?;
            if let Some(location) = CodeLocation::of(memory, python, frame)
                && let Some((line, calls_module)) = self.line(memory, python.layout, &location)?
            {
                let first_local = calls_module.then(|| memory.word(frame, python.layout.locals));
                let module = first_local.flatten().map(|it| it & !3).filter(|&it| it != 0);
                modules.extend(module.map(|module| (module, stack.len())));
                stack.push(line);
            }
            frame = previous;
        }
        stack.extend((frame != 0).then(|| &*OUTER_FRAMES));
        stack.reverse();
        modules.reverse();
        modules.iter_mut().for_each(|(_, position)| *position = stack.len() - 1 - *position);
        Some(())
    }

    #[inline]
    fn line(
        &mut self,
        memory: &mut impl Memory,
        layout: &Layout,
        location: &CodeLocation,
    ) -> Option<Option<(Line, bool)>> {
        if let Some(&known) = self.installed.get(location) {
            return Some(Some(known));
        }
        let digest = location.digest(memory, layout)?;
        if let Some(&known) = self.locations.get(&digest) {
            return Some(known);
        }
        let line = location.name(memory, layout).map(|name| {
            let calls_module =
                name.contains("_wrapped_call_impl (") && name.contains("torch/nn/modules/");
            (self.lines.keep(name), calls_module)
        });
        if self.locations.len() == MOST_LINES {
            self.locations.clear();
            self.installed.clear();
        }
        let is_installed =
            |(line, _): &(Line, bool)| line.contains(" (torch/") && !line.starts_with('<');
        self.installed.extend(line.filter(is_installed).map(|line| (location.clone(), line)));
        self.locations.insert(digest, line);
        self.has_met_new_code = true;
        Some(line)
    }
}

/// An instruction, and the objects of its code.
#[derive(Clone, PartialEq, Eq, Hash)]
struct CodeLocation {
    offset: usize,
    first_line: i32,
    file: usize,
    name: usize,
    line_table: usize,
}

impl CodeLocation {
    /// `None` for a shim, and for a frame that has yet to start.
    #[inline]
    fn of(memory: &mut impl Memory, python: &Interpreter, frame: usize) -> Option<CodeLocation> {
        let layout = python.layout;
        // From 3.14 its lowest bits are flags.
        let code = memory.word(frame, layout.code)? & !3;
        let offset = match layout.instructions {
            Some(start) => {
                memory.word(frame, layout.instruction)?.checked_sub(code)?.checked_sub(start)?
            }
            None => {
                let unit = if layout.minor == 9 { 1 } else { 2 };
                usize::try_from(memory.int(frame, layout.instruction)?).ok()? * unit
            }
        };
        let owner = layout.owner.map_or(Some([0]), |at| memory.array(frame.wrapping_add(at)))?;
        if owner[0] >= FIRST_SHIM_OWNER || memory.word(code, TYPE)? != python.code_type {
            return None;
        }
        Some(CodeLocation {
            offset,
            first_line: memory.int(code, layout.first_line)?,
            file: memory.word(code, layout.file)?,
            name: memory.word(code, layout.name)?,
            line_table: memory.word(code, layout.line_table)?,
        })
    }

    /// Addresses alone would not do. A notebook's next cell often gets those of the last.
    #[inline]
    fn digest(&self, memory: &mut impl Memory, layout: &Layout) -> Option<u64> {
        let mut hasher = FixedState::default().build_hasher();
        let CodeLocation { offset, first_line, file, name, line_table } = *self;
        [offset, first_line as usize, line_table].into_iter().for_each(|it| hasher.write_usize(it));
        hasher.write(Text::of(memory, layout, file)?.bytes);
        hasher.write(Text::of(memory, layout, name)?.bytes);
        hasher.write(contents(memory, line_table, 64)?);
        Some(hasher.finish())
    }

    #[cold]
    fn name(&self, memory: &mut impl Memory, layout: &Layout) -> Option<String> {
        let table = contents(memory, self.line_table, LONGEST_TABLE)?;
        let line = i64::from(self.first_line) + lines::find(layout.minor, table, self.offset)?;
        let function = Text::of(memory, layout, self.name)?.decode();
        let path = Text::of(memory, layout, self.file)?.decode();
        let standard = format!("/lib/python3.{}/", layout.minor);
        // Only the user's own files keep their whole paths.
        let folders = ["/site-packages/", "/dist-packages/", &standard];
        let in_package = folders.into_iter().find_map(|folder| Some(path.rsplit_once(folder)?.1));
        Some(format!("{function} ({}:{line})", in_package.unwrap_or(&path)))
    }
}

/// Those of a `bytes`, up to `most`.
#[inline(always)]
fn contents(memory: &mut impl Memory, object: usize, most: usize) -> Option<&[u8]> {
    let length = memory.word(object, LENGTH)?;
    memory.bytes(object.wrapping_add(BYTES), length.min(most))
}

/// The characters of a `str`, each of `width` bytes.
struct Text<'a> {
    bytes: &'a [u8],
    width: usize,
}

impl<'a> Text<'a> {
    #[inline(always)]
    fn of(memory: &'a mut impl Memory, layout: &Layout, object: usize) -> Option<Text<'a>> {
        let length = memory.word(object, LENGTH)?.min(LONGEST_TEXT);
        let state = memory.int(object, STRING_STATE)? as usize;
        let width = state >> 2 & 7;
        let is_inline = state & 32 != 0;
        let is_ascii = state & 64 != 0;
        // That of a subclass keeps its text elsewhere.
        if !is_inline || width == 0 {
            return Some(Text { bytes: b"?", width: 1 });
        }
        let start = object.wrapping_add(layout.text[usize::from(!is_ascii)]);
        Some(Text { bytes: memory.bytes(start, length * width)?, width })
    }

    fn decode(&self) -> String {
        let number = |bytes: &[u8]| bytes.iter().rfold(0, |sum, &byte| sum << 8 | u32::from(byte));
        let letter = |bytes| char::from_u32(number(bytes)).unwrap_or(char::REPLACEMENT_CHARACTER);
        self.bytes.chunks(self.width).map(letter).collect()
    }
}
