//! Which of AMD's GPUs a program sees, and in what order.
//!
//! HSA chooses among the driver's, and HIP among HSA's. Each reads a list of positions and of the
//! starts of UUIDs, and stops at the first item that it can't use. They differ in the details.

use std::env;

use crate::Agent;

pub(crate) fn apply(mut gpus: Vec<&mut Agent>) {
    let uuids = |gpus: &[&mut Agent]| Vec::from_iter(gpus.iter().map(|gpu| gpu.uuid.clone()));
    if let Some(list) = variable("ROCR_VISIBLE_DEVICES") {
        gpus = reordered(chosen_by_hsa(&list, &uuids(&gpus)), gpus);
    }
    gpus.iter_mut().for_each(|gpu| gpu.is_visible = true);
    gpus = seen_by_hip(&uuids(&gpus), gpus);
    gpus.into_iter().zip(0..).for_each(|(gpu, ordinal)| gpu.ordinal = Some(ordinal));
}

/// Those of HSA's GPUs that HIP shows, in its order. `uuids` has an entry for each of HSA's.
pub fn seen_by_hip<T>(uuids: &[Option<String>], gpus: Vec<T>) -> Vec<T> {
    match variable("HIP_VISIBLE_DEVICES").or_else(|| variable("CUDA_VISIBLE_DEVICES")) {
        Some(list) => reordered(chosen_by_hip(&list, uuids), gpus),
        None => gpus,
    }
}

fn variable(name: &str) -> Option<String> {
    Some(env::var_os(name)?.to_string_lossy().into())
}

/// Allows spaces and either case. A repeat ends the list, and so does a UUID that several share.
fn chosen_by_hsa(list: &str, gpus: &[Option<String>]) -> Vec<usize> {
    let mut chosen = Vec::new();
    for item in list.split(',') {
        let item = item.trim().to_lowercase().replace("gpu-", "GPU-");
        let position = match with_uuid(&item, gpus).collect::<Vec<_>>()[..] {
            [only] if item.len() > "GPU-".len() => Some(only),
            _ => item.parse().ok(),
        };
        match position.filter(|position| *position < gpus.len() && !chosen.contains(position)) {
            Some(position) => chosen.push(position),
            None => break,
        }
    }
    chosen
}

/// Takes items exactly as they are written, and the first GPU that has a UUID.
fn chosen_by_hip(list: &str, gpus: &[Option<String>]) -> Vec<usize> {
    let position = |item| {
        let numbered = || (0..gpus.len()).find(|position| position.to_string() == item);
        with_uuid(item, gpus).next().or_else(numbered)
    };
    list.split(',').map_while(position).collect()
}

fn with_uuid(start: &str, gpus: &[Option<String>]) -> impl Iterator<Item = usize> {
    let has_it = move |uuid: &String| start.starts_with("GPU-") && uuid.starts_with(start);
    (0..gpus.len()).filter(move |&position| gpus[position].as_ref().is_some_and(has_it))
}

/// The items at `positions`, each once.
fn reordered<T>(positions: Vec<usize>, items: Vec<T>) -> Vec<T> {
    let mut items: Vec<Option<T>> = items.into_iter().map(Some).collect();
    positions.into_iter().filter_map(|position| items[position].take()).collect()
}
