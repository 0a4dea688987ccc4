//! The ids by which rows of different databases stay apart when they are merged.

use sha1_smol::Sha1;
use wavetap_model::{Host, Process};

/// Names a process for good: it depends on nothing that changes as a capture grows.
///
/// A process that has been through a database keeps its name. Like rocprofv3's, a new one is a
/// version 7 UUID whose time is the process's start.
pub fn guid(process: &Process) -> String {
    if let Some(guid) = process.guid.as_ref().filter(|guid| is_fit_for_sql(guid)) {
        return guid.clone();
    }
    let Process { host, pid, span, exec_count, .. } = process;
    let Host { name, machine_id, boot_id, .. } = host;
    let mut identity =
        format!("{name}\0{machine_id}\0{boot_id}\0{pid}\0{}\0{exec_count}", span.start);
    if name.is_empty() || *pid == 0 {
        let file = std::path::absolute(&process.file).unwrap_or_default();
        identity += &format!("\0{}", file.display());
    }
    let millis = span.start.0 / 1_000_000;
    uuid::Builder::from_unix_timestamp_millis(millis, &digest(&identity)).into_uuid().to_string()
}

/// A guid goes into the names of tables, where it cannot be bound as a parameter.
fn is_fit_for_sql(guid: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
    (1..=64).contains(&guid.len()) && guid.bytes().all(is_plain)
}

/// What follows the base name of each of a process's tables.
pub fn table_suffix(guid: &str) -> String {
    format!("_{}", guid.replace('-', "_"))
}

/// The hash of a host. It covers the name, since containers often share a machine id or have none.
pub fn node_hash(host: &Host) -> u64 {
    u64::from_be_bytes(digest(&format!("{}\0{}", host.name, host.machine_id))) >> 1
}

pub fn node_id(host: &Host) -> u64 {
    node_hash(host) % u64::from(u32::MAX)
}

fn digest<const BYTES: usize>(text: &str) -> [u8; BYTES] {
    let digest = Sha1::from(text).digest().bytes();
    std::array::from_fn(|i| digest[i])
}
