//! Sources that show another source differently. None holds its events.

mod amended;
mod filtered;
mod renamed;
mod salvaged;
mod watched;

use wavetap_model::{Error, Naming, Source};

pub use self::amended::Amended;
pub use self::filtered::Filtered;
pub use self::renamed::Renamed;
pub use self::salvaged::{Casualty, Salvaged};
pub use self::watched::Watched;
use crate::Window;

/// Gives `work` the events in `window`, with kernels that can be named by `naming`.
pub fn with<T, E: From<Error>>(
    source: &dyn Source,
    window: Option<Window>,
    naming: Naming,
    work: impl FnOnce(&dyn Source) -> Result<T, E>,
) -> Result<T, E> {
    // Before the window, which may leave out the range that a kernel inside it was launched in.
    let renamed = Renamed::new(source);
    let named: &dyn Source = if naming.by_range { &renamed } else { source };
    match window {
        Some(window) => work(&Filtered::new(named, |event| window.keeps(event))?),
        None => work(named),
    }
}
