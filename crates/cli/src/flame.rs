//! `wavetap flame`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;
use inferno::flamegraph::color::{BackgroundColor, Color, PaletteMap};
use inferno::flamegraph::{self, Direction, TextTruncateDirection};
use wavetap_answers::{FrameKind, StackFrame, Stacks, words};
use wavetap_engine::{FlameOptions, Keep, KernelNames, WindowOptions};
use wavetap_formats::output::Staged;
use wavetap_frontend::progress::Interrupts;
use wavetap_frontend::{reading, text};

use crate::traces::Traces;

/// A picture has no use for the kilobytes of a template's arguments.
const LETTERS_IN_SVG: usize = 200;
const GREY: [u8; 3] = [210; 3];

/// Write GPU time by range, Python frame and operator, as folded stacks or a flame graph
#[derive(Args)]
pub struct Flame {
    #[command(flatten)]
    traces: Traces,
    /// The file to write: a picture if it ends in .svg, JSON if in .json [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    options: FlameOptions,
    #[command(flatten)]
    names: KernelNames,
    /// Write JSON, with times in nanoseconds
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    window: WindowOptions,
}

#[derive(Clone, Copy)]
enum Form {
    Folded,
    Json,
    Svg,
}

impl Flame {
    fn form(&self) -> Result<Form> {
        let ending = self.output.as_ref().and_then(|path| path.extension()?.to_str());
        Ok(match (ending.map(str::to_ascii_lowercase).as_deref(), self.json) {
            (Some("svg"), true) => bail!("--json does not make an SVG. Choose another name"),
            (Some("svg"), false) => Form::Svg,
            (Some(ending @ ("html" | "png" | "pdf")), _) => bail!(
                "flame writes no .{ending}. Name an .svg file, or use `wavetap report` for a page"
            ),
            (Some("json"), _) | (_, true) => Form::Json,
            _ => Form::Folded,
        })
    }

    pub fn run(self) -> Result<()> {
        let form = self.form()?;
        let mut job = self.traces.open(Keep::Few)?;
        self.output.iter().try_for_each(|path| job.check_not_input(path))?;
        job.narrow(&self.window)?;
        let flame = job.flame(self.names.naming(), &self.options);
        reading::tell_diagnostics(&job);
        let flame = flame?;

        let write = |out: &mut dyn Write| {
            let mut out = BufWriter::new(out);
            match form {
                Form::Svg => draw(&flame.stacks, self.options.idle, &mut out)?,
                Form::Json => {
                    writeln!(out, "{}", text::printable_json(&serde_json::to_string(&flame)?))?
                }
                Form::Folded => folded(&flame.stacks, |frame| whole(&frame.name))
                    .try_for_each(|line| writeln!(out, "{line}"))?,
            }
            out.flush()
        };
        let Some(path) = &self.output else { return Ok(write(&mut io::stdout())?) };
        let _interrupts = Interrupts::hold()?;
        let mut staged = Staged::create(path.clone())?;
        write(&mut staged).with_context(|| path.display().to_string())?;
        text::tell(format_args!("Wrote {}", staged.publish()?.display()));
        Ok(())
    }
}

/// A line for each stack: its frames with `;` between, a space, and its nanoseconds.
fn folded(stacks: &Stacks, spell: fn(&StackFrame) -> String) -> impl Iterator<Item = String> {
    stacks.leaves().map(move |(path, leaf)| {
        let names = Vec::from_iter(path.into_iter().map(spell));
        format!("{} {}", names.join(";"), leaf.total_ns)
    })
}

/// The format has no escapes. Its readers would take `# 1` for a comment, and the number in
/// `layer 17` for a count, so those get a no-break space.
fn whole(name: &str) -> String {
    let name = text::printable(name.trim()).replace(';', ",");
    let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    let name = match name.rsplit_once(' ') {
        Some((start, last)) if is_number(last) => format!("{start}\u{a0}{last}"),
        _ if name.is_empty() => "(no name)".into(),
        _ => name,
    };
    name.strip_prefix("# ").map(|rest| format!("#\u{a0}{rest}")).unwrap_or(name)
}

/// XML has no way to write the last two code points of the basic plane.
fn brief(frame: &StackFrame) -> String {
    let name = match frame.kind {
        FrameKind::Kernel => words::unqualified(&frame.name),
        _ => words::without_folders(&frame.name),
    };
    whole(&text::shortened(&name, LETTERS_IN_SVG)).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn draw(stacks: &Stacks, is_idle_time: bool, out: impl Write) -> io::Result<()> {
    let mut palette = PaletteMap::default();
    for frame in &stacks.frames {
        palette.insert(brief(frame), colour(frame));
    }
    // The root has no name.
    palette.insert("", GREY.into());
    let mut options = flamegraph::Options::default();
    let what =
        if is_idle_time { "The host's threads while a GPU was idle" } else { "GPU time by stack" };
    options.title = format!("{what}: {}", text::duration(stacks.total_ns() as f64));
    (options.count_name, options.name_type) = ("ns".into(), "Frame:".into());
    options.direction = Direction::Inverted;
    options.text_truncate_direction = TextTruncateDirection::Right;
    options.bgcolors = Some(BackgroundColor::Grey);
    options.palette_map = Some(&mut palette);
    let lines = Vec::from_iter(folded(stacks, brief));
    flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), out)
}

/// A hue for each kind, in a shade for each name so that neighbours differ.
fn colour(frame: &StackFrame) -> Color {
    let rgb = match frame.kind {
        FrameKind::Range => [205, 185, 240],
        FrameKind::Python => [160, 205, 245],
        FrameKind::Operator => [170, 225, 170],
        FrameKind::Kernel => [255, 180, 110],
        FrameKind::Copy => [245, 220, 120],
        FrameKind::Other => GREY,
    };
    let shade = (crc32fast::hash(frame.name.as_bytes()) % 32) as u8;
    rgb.map(|part: u8| part - shade).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_never_taken_for_part_of_the_format() {
        let names = ["a;b\nc 5\n", "layer 17", "# 1st", " ", "f (a.py:3)"].map(whole);
        assert_eq!(
            names,
            ["a,b\\nc\u{a0}5", "layer\u{a0}17", "#\u{a0}1st", "(no name)", "f (a.py:3)"]
        );
    }
}
