// Reads traces of any kind, prints their three longest kernels, and writes a Perfetto timeline:
// cargo run -p wavetap-formats --example longest_kernels -- run_results.db

use wavetap_formats::output::Template;
use wavetap_formats::{Format, Layout, Options};
use wavetap_model::{Event, Kind, Name, Result, Source};

fn main() -> Result<()> {
    let paths: Vec<_> = std::env::args_os().skip(1).collect();
    let trace = wavetap_formats::open(&paths)?;

    let mut longest: Vec<(u64, Name)> = Vec::new();
    for process in &trace.catalog().processes {
        trace.read(process.id, Kind::Kernel.into(), &mut |events| {
            for event in events {
                if let Event::Kernel(kernel) = event {
                    longest.push((kernel.span.nanos(), kernel.symbol.demangled.clone()));
                }
            }
            longest.sort_by_key(|&(nanos, _)| std::cmp::Reverse(nanos));
            longest.truncate(3);
            Ok(())
        })?;
    }
    longest.iter().for_each(|(nanos, name)| println!("{nanos} ns in {name}"));

    let options = Options {
        formats: Format::Perfetto.into(),
        prefix: Template::literal("example"),
        layout: Layout::Native,
        ..Options::default()
    };
    for file in wavetap_formats::convert(&trace, &options)? {
        println!("Wrote {}", file.display());
    }
    Ok(())
}
