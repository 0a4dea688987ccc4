//! Finds the kernels that communicate, by the operators that launch them.

use foldhash::HashMap;
use wavetap_analysis::attribution::{Label, Labels};
use wavetap_model::{Api, Name, is_collective};

/// For each kernel that is taken for compute, whether only collectives have launched it. One that
/// other operators launch too is a local helper, such as a copy.
#[derive(Default)]
pub struct Launchers {
    /// By the kernel's label.
    only_collectives: Vec<Option<bool>>,
    operators: HashMap<Label, bool>,
}

impl Launchers {
    /// `code` is the innermost operator or function at the launch.
    pub fn add(&mut self, kernel: Label, code: Option<Label>, labels: &Labels) {
        let at = kernel.0 as usize;
        if self.only_collectives.len() <= at {
            self.only_collectives.resize(at + 1, None);
        }
        if self.only_collectives[at] != Some(false) {
            let is_a_collective = |&code: &Label| {
                labels.api(code) == Some(Api::Operator) && is_collective(labels.text(code))
            };
            let is_so = code.is_some_and(|code| {
                *self.operators.entry(code).or_insert_with_key(is_a_collective)
            });
            self.only_collectives[at] = Some(is_so);
        }
    }

    pub fn communication(&self, labels: &Labels) -> Vec<Name> {
        let found = (0..).zip(&self.only_collectives).filter(|(_, is_so)| **is_so == Some(true));
        found.map(|(label, _)| labels.text(Label(label)).into()).collect()
    }
}
