//! Calls to the functions that HIP has gained since our lists were made, as AMD's SDK reports them.
//! Only their names are known.

use super::functions::{self, Function};
use crate::state::session;

/// A function of HIP's that is in neither of our lists.
#[derive(Clone, Copy)]
pub struct NewerFunction(&'static Function);

impl NewerFunction {
    /// `None` for one that is listed, or that does not matter.
    pub fn named(name: &'static str) -> Option<NewerFunction> {
        let function = Function::parse(name, session::trace_domains());
        (function.is_followed && !functions::is_listed(name))
            .then(|| NewerFunction(Box::leak(Box::new(function))))
    }

    /// Gives true if the call is to be ended with [`NewerFunction::leave`].
    pub fn enter(self) -> bool {
        // SAFETY: a function that is only a name has no argument that is read.
        unsafe { super::enter(self.0, None, |_| 0) }
    }

    pub fn leave(self) {
        // SAFETY: such a function has no role, and so no out-pointer that is read.
        unsafe { super::leave(None) }
    }
}
