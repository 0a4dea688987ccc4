//! Writes the files by which KFD describes a machine with one CPU and some gfx90a GPUs.

use std::fs;
use std::path::Path;

const GPU: &str = "\
    cpu_cores_count=0 simd_count=128 simd_per_cu=4 wave_front_size=64 array_count=4 \
    simd_arrays_per_engine=1 cu_per_simd_array=8 max_waves_per_simd=8 max_slots_scratch_cu=32 \
    lds_size_in_kb=64 num_gws=64 num_xcc=1 mem_banks_count=1 caches_count=2 io_links_count=1 \
    p2p_links_count=0 gfx_target_version=90010 vendor_id=4098 device_id=29711 domain=0 \
    num_sdma_engines=2 num_sdma_xgmi_engines=0 num_sdma_queues_per_engine=8 num_cp_queues=24 \
    max_engine_clk_fcompute=1700 fw_version=200 sdma_fw_version=20";
/// Doorbells of 64 bits. Shared virtual memory and debugging are off, and so their ioctls unused.
const CAPABILITY: u32 = 0x2280;

/// The CPU is node 0, and GPUs are nodes 1 to `gpus`.
pub fn write(root: &Path, gpus: u32) {
    write_file(&root.join("generation_id"), "1");
    write_file(&root.join("system_properties"), "platform_oem=0 platform_id=0 platform_rev=0");
    write_cpu(&root.join("nodes/0"), gpus);
    for node in 1..=gpus {
        write_gpu(&root.join(format!("nodes/{node}")), node);
    }
}

/// Shares the four shader engines of each GPU among `dies`, as gfx942 does.
pub fn divide(root: &Path, dies: u32) {
    let files = (1..).map(|node| root.join(format!("nodes/{node}/properties")));
    for (text, file) in files.map_while(|file| Some((fs::read_to_string(&file).ok()?, file))) {
        fs::write(file, text.replace("num_xcc 1", &format!("num_xcc {dies}")))
            .expect("the temporary folder is writable");
    }
}

fn write_cpu(folder: &Path, gpus: u32) {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let properties = format!(
        "cpu_cores_count={cores} simd_count=0 mem_banks_count=1 caches_count=0 \
         io_links_count={gpus} p2p_links_count=0 cpu_core_id_base=0 gfx_target_version=0 \
         vendor_id=0 device_id=0 drm_render_minor=0 max_engine_clk_ccompute=3000"
    );
    write_node(folder, 0, &properties, 0);
    for gpu in 1..=gpus {
        write_link(folder, gpu - 1, 0, gpu);
    }
}

fn write_gpu(folder: &Path, node: u32) {
    let (first_simd, location, minor) = (0x8000_1000 + 256 * node, 256 * node, 127 + node);
    let properties = format!(
        "{GPU} capability={CAPABILITY} simd_id_base={first_simd} location_id={location} \
         drm_render_minor={minor} unique_id={node}"
    );
    write_node(folder, 999 + node, &properties, 1);
    write_link(folder, 0, node, 0);
    for (index, (level, kib)) in [(1, 16), (2, 8192)].into_iter().enumerate() {
        let cache = format!(
            "processor_id_low={first_simd} level={level} size={kib} cache_line_size=64 type=9 \
             sibling_map=1"
        );
        write_file(&folder.join(format!("caches/{index}/properties")), &cache);
    }
}

/// A heap of type 0 is system memory, and one of type 1 is GPU memory that the host can see.
fn write_node(folder: &Path, gpu_id: u32, properties: &str, heap_type: u32) {
    let bytes = 16_u64 << 30;
    let bank =
        format!("heap_type={heap_type} size_in_bytes={bytes} flags=0 width=64 mem_clk_max=1600");
    write_file(&folder.join("gpu_id"), &gpu_id.to_string());
    write_file(&folder.join("name"), if gpu_id == 0 { "" } else { "aldebaran" });
    write_file(&folder.join("properties"), properties);
    write_file(&folder.join("mem_banks/0/properties"), &bank);
}

fn write_link(folder: &Path, index: u32, from: u32, to: u32) {
    let pcie = format!("type=2 node_from={from} node_to={to} weight=20 flags=1");
    write_file(&folder.join(format!("io_links/{index}/properties")), &pcie);
}

/// Writes each `name=value` of `words` on a line of its own, as `name value`.
fn write_file(path: &Path, words: &str) {
    let text: String = words.split(' ').map(|word| word.replace('=', " ") + "\n").collect();
    fs::create_dir_all(path.with_file_name(""))
        .and_then(|()| fs::write(path, text))
        .expect("the temporary folder is writable");
}
