//! What an analysis gives. These types know nothing of the stages that fill them in.

mod analysis;
mod gpu;
mod process;
mod stacks;
mod steps;
mod times;

pub use analysis::*;
pub use gpu::*;
pub use process::*;
pub(crate) use stacks::StackTree;
pub use stacks::{FrameKind, StackFrame, StackNode, Stacks};
pub use steps::*;
pub use times::{Distribution, Times};
pub(crate) use times::{STANDARD_ERRORS, add, median};
