//! Serves the report's page from a trace of any size, and follows one that is still being written.
//!
//! Nothing is read before the page is served. The segments of the [index](crate::index) are built
//! in the background, those that the page asks for first, and the analysis comes after them.
//!
//! ```no_run
//! use std::sync::Arc;
//! use wavetap_report::viewer::{Input, Server};
//!
//! # fn open() -> anyhow::Result<Arc<dyn wavetap_model::Source>> { anyhow::bail!("no trace") }
//! let paths = vec!["run.wavetap".into()];
//! let input = Input { paths, open: Box::new(open), tell: Box::new(|_| {}), cache: None };
//! let server = Server::start(input, Default::default(), 0)?;
//! println!("{}", server.address());
//! server.run();
//! # anyhow::Ok(())
//! ```

mod api;
mod cache;
mod follow;
mod http;
mod intact;
mod stamp;
mod state;

pub use self::follow::Input;
pub use self::http::Server;
