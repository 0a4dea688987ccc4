//! Sessions, with their filters and buffers. One at a time is active.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use wavetap_wire::TraceDomain;

use super::abi::{self, BufferCallback, BufferProperty, FilterData, FilterProperty, SyncCallback};
use super::buffer::Buffer;
use super::filter::Filter;
use super::{INHERITED, IS_IN_CALLBACK, Result, Status, answer, calls, exit, required};
use crate::amd::rocprofiler::{check_in_time, collect, items, new_handle, runtime, wait_until};
use crate::lock;

/// A session that a client has made: its filters and buffers, by their handles.
#[derive(Default)]
pub struct ClientSession {
    filters: BTreeMap<u64, Filter>,
    buffers: BTreeMap<u64, Arc<Buffer>>,
}

/// A session as it was when it started.
pub struct Active {
    pub session: u64,
    pub filters: Vec<Filter>,
    /// Each kernel and copy that is still to be written holds a reference to this.
    pub unfinished: Arc<()>,
}

#[inline]
pub fn is_listening() -> bool {
    INHERITED.is_active.load(Relaxed)
}

#[inline]
pub fn active() -> Option<Arc<Active>> {
    is_listening().then(|| lock(&INHERITED.active).clone())?
}

impl ClientSession {
    fn filter(&mut self, handle: u64) -> Result<&mut Filter> {
        self.filters.get_mut(&handle).ok_or(Status::FilterNotFound)
    }

    fn buffer(&self, handle: u64) -> Result<Arc<Buffer>> {
        self.buffers.get(&handle).cloned().ok_or(Status::BufferNotFound)
    }
}

fn with<T>(session: u64, body: impl FnOnce(&mut ClientSession) -> Result<T>) -> Result<T> {
    body(lock(&INHERITED.sessions).get_mut(&session).ok_or(Status::SessionNotFound)?)
}

/// For a change that an active session would not notice.
fn change<T>(session: u64, body: impl FnOnce(&mut ClientSession) -> Result<T>) -> Result<T> {
    let is_active = active().is_some_and(|active| active.session == session);
    if is_active { Err(Status::HasActiveSession) } else { with(session, body) }
}

fn add(replay: i32, handle: u64, session: ClientSession) -> Result<u64> {
    if replay != abi::NO_REPLAY {
        return Err(Status::IncorrectReplayMode);
    }
    lock(&INHERITED.sessions).insert(handle, session);
    Ok(handle)
}

/// Waits for its kernels and copies, unless a callback asks: they may be waiting for that.
fn terminate(session: u64) -> Result<()> {
    let mut current = lock(&INHERITED.active);
    let active = current.take_if(|it| it.session == session).ok_or(Status::SessionNotActive)?;
    INHERITED.is_active.store(false, Relaxed);
    drop(current);
    wait_until(|| {
        collect();
        Arc::strong_count(&active.unfinished) == 1 || IS_IN_CALLBACK.get() || runtime().is_err()
    });
    Ok(())
}

/// Its callbacks may still ask about it, so it goes last.
fn destroy(session: u64) -> Result<()> {
    let buffers = with(session, |session| Ok(session.buffers.clone()))?;
    let _ = terminate(session);
    buffers.values().for_each(|buffer| buffer.close());
    lock(&INHERITED.sessions).remove(&session);
    Ok(())
}

pub fn buffers() -> Vec<Arc<Buffer>> {
    lock(&INHERITED.sessions)
        .values()
        .flat_map(|session| session.buffers.values().cloned())
        .collect()
}

pub fn destroy_all() {
    let all = Vec::from_iter(lock(&INHERITED.sessions).keys().copied());
    all.into_iter().for_each(|session| _ = destroy(session));
}

pub extern "C" fn create_session(replay: i32, session: Option<&mut u64>) -> Status {
    answer(|| {
        let session = required(session)?;
        add(replay, new_handle(), ClientSession::default()).map(|handle| *session = handle)
    })
}

pub unsafe extern "C" fn create_ready_session(
    replay: i32,
    kind: u32,
    data: FilterData,
    count: u64,
    bytes: usize,
    on_records: Option<BufferCallback>,
    session: Option<&mut u64>,
    property: FilterProperty,
    on_call: Option<SyncCallback>,
) -> Status {
    answer(|| {
        let session = required(session)?;
        let handle = new_handle();
        // SAFETY: the header asks this of the client.
        let mut filter = unsafe { Filter::new(kind, data, count, property) }?;
        let buffer = Arc::new(Buffer::new(handle, on_records, bytes)?);
        filter.buffer = Some(buffer.clone());
        filter.callback = on_call;
        let filters = [(new_handle(), filter)].into();
        let buffers = [(buffer.handle, buffer)].into();
        add(replay, handle, ClientSession { filters, buffers }).map(|handle| *session = handle)
    })
}

pub extern "C" fn start_session(session: u64) -> Status {
    answer(|| {
        let filters =
            with(session, |session| Ok(Vec::from_iter(session.filters.values().cloned())))?;
        if filters.is_empty() {
            return Err(Status::SessionMissingFilter);
        }
        if filters.iter().any(Filter::lacks_buffer) {
            return Err(Status::SessionMissingBuffer);
        }
        check_in_time(TraceDomain::Kernels | TraceDomain::Copies)?;
        for buffer in filters.iter().flat_map(|filter| &filter.buffer) {
            exit::prepare(buffer.callback, exit::Stage::Started);
        }
        let mut active = lock(&INHERITED.active);
        if active.is_some() {
            return Err(Status::HasActiveSession);
        }
        *active = Some(Arc::new(Active { session, filters, unfinished: Arc::new(()) }));
        INHERITED.is_active.store(true, Relaxed);
        drop(active);
        calls::hook_libraries();
        Ok(())
    })
}

pub extern "C" fn terminate_session(session: u64) -> Status {
    answer(|| with(session, |_| Ok(())).and_then(|()| terminate(session)))
}

pub extern "C" fn destroy_session(session: u64) -> Status {
    answer(|| destroy(session))
}

pub unsafe extern "C" fn create_filter(
    session: u64,
    kind: u32,
    data: FilterData,
    count: u64,
    filter: Option<&mut u64>,
    property: FilterProperty,
) -> Status {
    answer(|| {
        change(session, |session| {
            let filter = required(filter)?;
            // SAFETY: the header asks this of the client.
            let new = unsafe { Filter::new(kind, data, count, property) }?;
            *filter = new_handle();
            session.filters.insert(*filter, new);
            Ok(())
        })
    })
}

pub extern "C" fn set_filter_buffer(session: u64, filter: u64, buffer: u64) -> Status {
    answer(|| {
        change(session, |session| {
            session.filter(filter)?.buffer = Some(session.buffer(buffer)?);
            Ok(())
        })
    })
}

pub extern "C" fn set_api_trace_sync_callback(
    session: u64,
    filter: u64,
    callback: Option<SyncCallback>,
) -> Status {
    answer(|| {
        change(session, |session| {
            let filter = session.filter(filter)?;
            if filter.is_of_kernels() {
                return Err(Status::FilterNotSupported);
            }
            filter.callback = callback;
            Ok(())
        })
    })
}

pub extern "C" fn destroy_filter(session: u64, filter: u64) -> Status {
    answer(|| {
        change(session, |it| it.filters.remove(&filter).map(drop).ok_or(Status::FilterNotFound))
    })
}

pub extern "C" fn create_buffer(
    session: u64,
    callback: Option<BufferCallback>,
    bytes: usize,
    buffer: Option<&mut u64>,
) -> Status {
    answer(|| {
        with(session, |own| {
            let buffer = required(buffer)?;
            let new = Buffer::new(session, callback, bytes)?;
            *buffer = new.handle;
            own.buffers.insert(new.handle, Arc::new(new));
            Ok(())
        })
    })
}

pub unsafe extern "C" fn set_buffer_properties(
    session: u64,
    buffer: u64,
    properties: *const BufferProperty,
    count: u32,
) -> Status {
    answer(|| {
        let buffer = with(session, |session| session.buffer(buffer))?;
        // SAFETY: the header asks this of the client.
        let properties = required(unsafe { items(properties, count.into()) })?;
        properties.iter().try_for_each(|property| match (property.kind, property.value) {
            (abi::FLUSH_INTERVAL, 0) => Err(Status::IncorrectFlushInterval),
            (abi::FLUSH_INTERVAL, interval) => buffer.flush_every(Duration::from_millis(interval)),
            _ => Err(Status::InvalidArguments),
        })
    })
}

pub extern "C" fn flush_data(session: u64, buffer: u64) -> Status {
    answer(|| {
        let buffer = with(session, |session| session.buffer(buffer))?;
        collect();
        buffer.flush();
        Ok(())
    })
}

pub extern "C" fn destroy_buffer(session: u64, handle: u64) -> Status {
    answer(|| {
        let remove = |session: &mut ClientSession| {
            for filter in session.filters.values_mut() {
                filter.buffer.take_if(|buffer| buffer.handle == handle);
            }
            session.buffers.remove(&handle).ok_or(Status::BufferNotFound)
        };
        change(session, remove).map(|buffer| buffer.close())
    })
}
