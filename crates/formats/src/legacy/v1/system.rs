//! The CPUs and GPUs, under the labels that `rocminfo` gives them.

use std::path::PathBuf;

use serde_json::{Map, Value};
use wavetap_model::{Device, Result};

use crate::legacy::sheet::Buffered;
use crate::output::Staged;
use crate::output::text::printable;
use crate::rocm::names;

/// Each with its property, and whether it is given in hexadecimal too.
const FIGURES: [(&str, &str, bool); 11] = [
    ("Chip ID", "device_id", true),
    ("Max Clock Freq. (MHz)", "max_engine_clk_fcompute", false),
    ("BDFID", "location_id", false),
    ("Compute Unit", "cu_count", false),
    ("SIMDs per CU", "simd_per_cu", false),
    ("Shader Engines", "num_shader_banks", false),
    ("Shader Arrs. per Eng.", "simd_arrays_per_engine", false),
    ("Wavefront Size", "wave_front_size", true),
    ("Workgroup Max Size", "workgroup_max_size", true),
    ("Max Waves Per CU", "max_waves_per_cu", true),
    ("Grid Max Size", "grid_max_size", true),
];

type Agent = Vec<(&'static str, String)>;

pub fn agents(devices: &[Device]) -> Vec<Agent> {
    let agent = |device: &Device| {
        let words = [
            ("Name", device.name.clone()),
            ("Marketing Name", device.product.clone()),
            ("Vendor Name", device.vendor.clone()),
            ("Node", device.id.to_string()),
            ("Device Type", names::agent_type(device.kind).into()),
        ];
        let figure = |&(label, property, has_hex): &(_, &str, bool)| {
            let value = device.properties.get(property)?;
            Some((label, if has_hex { format!("{value}({value:#x})") } else { value.to_string() }))
        };
        words.into_iter().chain(FIGURES.iter().filter_map(figure)).collect()
    };
    devices.iter().map(agent).collect()
}

pub fn write(path: PathBuf, agents: &[Agent]) -> Result<Staged> {
    let mut text = String::from("==========\nHSA Agents\n==========\n");
    for (agent, number) in agents.iter().zip(1..) {
        text += &format!("*******\nAgent {number}\n*******\n");
        for (label, value) in agent {
            text += &format!("  {:25}{}\n", format!("{label}:"), printable(value));
        }
    }
    let mut file = Buffered::create(path)?;
    file.put((text + "*** Done ***\n").as_bytes())?;
    file.finish()
}

/// With keys such as `Agent2.ComputeUnit`.
pub fn as_json(agents: &[Agent]) -> Map<String, Value> {
    let facts = agents.iter().zip(1..).flat_map(|(agent, number)| {
        agent.iter().map(move |(label, value)| {
            (format!("Agent{number}.{}", label.replace(' ', "")), value.as_str().into())
        })
    });
    facts.collect()
}
