//! A filter: what a session traces, and where the records go.

use std::ffi::CStr;
use std::sync::Arc;

use super::abi::{
    self, FilterData, FilterProperty, HIP_API, HIP_OPS, HSA_API, HSA_OPS, ROCTX, SyncCallback,
};
use super::buffer::Buffer;
use super::{Result, Status, required};
use crate::amd::rocprofiler::{items, names};

/// The kernels or calls that a client wants, and the buffer or callback that gets them.
#[derive(Clone)]
pub struct Filter {
    /// `None` for a filter of kernels.
    domains: Option<Vec<u32>>,
    /// A domain of calls, and the only functions of it that are wanted.
    functions: Option<(u32, Vec<String>)>,
    pub buffer: Option<Arc<Buffer>>,
    pub callback: Option<SyncCallback>,
}

impl Filter {
    /// # Safety
    /// The pointers in `data` and `property` are null, or to as many items as their counts say.
    pub unsafe fn new(
        kind: u32,
        data: FilterData,
        count: u64,
        property: FilterProperty,
    ) -> Result<Filter> {
        let domains = match kind {
            abi::KERNEL_FILTER => None,
            // SAFETY: the caller's promise.
            abi::API_FILTER => Some(required(unsafe { items(data.trace_apis, count) })?.to_vec()),
            _ => return Err(Status::FilterNotSupported),
        };
        let known = [HSA_API, HSA_OPS, HIP_OPS, HIP_API, ROCTX];
        if !domains.iter().flatten().all(|domain| known.contains(domain)) {
            return Err(Status::InvalidDomainId);
        }
        let domain = match property.kind {
            _ if property.data_count == 0 => None,
            abi::HSA_FUNCTIONS => Some(HSA_API),
            abi::HIP_FUNCTIONS => Some(HIP_API),
            _ => return Err(Status::FilterNotSupported),
        };
        if domain.is_some() && domains.is_none() {
            return Err(Status::SessionFilterDataMismatch);
        }
        // SAFETY: the caller's promise.
        let names = unsafe {
            items(property.name_regex, property.data_count)
                .and_then(|all| names(all.iter().copied()))
        };
        let functions = domain.zip(Some(required(names)?));
        Ok(Filter { domains, functions, buffer: None, callback: None })
    }

    pub fn is_of_kernels(&self) -> bool {
        self.domains.is_none()
    }

    pub fn has(&self, domain: u32) -> bool {
        self.domains.as_ref().is_some_and(|domains| domains.contains(&domain))
    }

    pub fn wants_call(&self, domain: u32, function: &CStr) -> bool {
        let only = self.functions.as_ref().filter(|(of, _)| *of == domain);
        let is_named =
            |names: &[String]| names.iter().any(|it| it.as_bytes() == function.to_bytes());
        self.has(domain) && only.is_none_or(|(_, names)| is_named(names))
    }

    /// A callback is told only of calls.
    pub fn lacks_buffer(&self) -> bool {
        self.buffer.is_none() && (self.callback.is_none() || self.has(HIP_OPS) || self.has(HSA_OPS))
    }
}
