//! A pool of contexts, each with a payload, which go back to it when their handler has returned.
//!
//! It grows rather than wait for a free one: a graph's kernels all take theirs before any runs.

use std::sync::{Arc, Mutex};

use super::abi::{Feature, PoolEntry, PoolProperties};
use super::context::{Context, Features, Mode};
use super::{INHERITED, answer, required};
use crate::amd::hsa::{Agent, Status};
use crate::amd::rocprofiler::{
    INVALID_ARGUMENT, OUT_OF_RESOURCES, Result, catch_up, error, new_handle,
};
use crate::lock;

/// The contexts of one pool, which all count the same features.
pub struct Pool {
    features: Features,
    properties: PoolProperties,
    contexts: Mutex<Vec<u64>>,
    free: Arc<Mutex<Vec<PoolEntry>>>,
}

#[repr(align(64))]
#[derive(Clone, Copy)]
struct Line(#[expect(dead_code, reason = "only the client reads it")] [u8; 64]);

impl Pool {
    fn find(handle: u64) -> Result<Arc<Pool>> {
        let pool = lock(&INHERITED.pools).get(&handle).cloned();
        pool.ok_or_else(|| error(INVALID_ARGUMENT, "The pool is not one that is open."))
    }

    fn new_entry(&self) -> Result<PoolEntry> {
        let PoolProperties { payload_bytes, handler, handler_arg, .. } = self.properties;
        let mut payload = Vec::new();
        let lines = (payload_bytes as usize).div_ceil(size_of::<Line>());
        let no_memory = |_| error(OUT_OF_RESOURCES, "There is no memory for a payload.");
        payload.try_reserve_exact(lines).map_err(no_memory)?;
        payload.resize(lines, Line([0; 64]));
        let entry = PoolEntry { context: new_handle(), payload: payload.as_mut_ptr() as usize };
        let free = self.free.clone();
        let finish = move |_| {
            let _kept_with_the_context = &payload;
            handler.map(|call| call(&entry, handler_arg));
            lock(&free).push(entry);
        };
        Context::add(entry.context, self.features.clone(), Mode::Pooled(Box::new(finish)));
        lock(&self.contexts).push(entry.context);
        Ok(entry)
    }
}

pub unsafe extern "C" fn pool_open(
    agent: Agent,
    features: *mut Feature,
    count: u32,
    pool: Option<&mut u64>,
    mode: u32,
    properties: Option<&PoolProperties>,
) -> Status {
    answer(|| {
        let pool = required(pool, "pool")?;
        let &properties = required(properties, "properties")?;
        required(properties.handler, "handler")?;
        // SAFETY: the header asks this of the client.
        let features = unsafe { Features::new(agent, features, count, mode) }?;
        *pool = new_handle();
        lock(&INHERITED.pools).insert(
            *pool,
            Arc::new(Pool {
                features,
                properties,
                contexts: Default::default(),
                free: Default::default(),
            }),
        );
        Ok(())
    })
}

pub extern "C" fn pool_fetch(pool: u64, entry: Option<&mut PoolEntry>) -> Status {
    answer(|| {
        let pool = Pool::find(pool)?;
        let entry = required(entry, "entry")?;
        let free = lock(&pool.free).pop();
        *entry = free.map_or_else(|| pool.new_entry(), Ok)?;
        Ok(())
    })
}

pub extern "C" fn pool_flush(pool: u64) -> Status {
    answer(|| Pool::find(pool).map(|_| catch_up()))
}

pub extern "C" fn pool_close(handle: u64) -> Status {
    answer(|| {
        let pool = Pool::find(handle)?;
        catch_up();
        lock(&INHERITED.pools).remove(&handle);
        lock(&pool.contexts).drain(..).for_each(|context| drop(Context::remove(context)));
        Ok(())
    })
}
