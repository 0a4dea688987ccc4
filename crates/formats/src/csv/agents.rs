//! `agent_info.csv`: a row for each CPU and GPU.

use wavetap_model::Device;

use super::files::Style;
use super::table::Cells;
use crate::rocm::agent::{PROPERTIES, property};
use crate::rocm::names;

/// The columns into which converted files break `Capability`, and their widths, from bit 0 up.
#[rustfmt::skip]
const CAPABILITIES: [(&str, u32); 25] = [
    ("Cap_Hotpluggable", 1), ("Cap_Hsammupresent", 1), ("Cap_Sharedwithgraphics", 1),
    ("Cap_Queuesizepoweroftwo", 1), ("Cap_Queuesize32Bit", 1), ("Cap_Queueidleevent", 1),
    ("Cap_Valimit", 1), ("Cap_Watchpointssupported", 1), ("Cap_Watchpointstotalbits", 4),
    ("Cap_Doorbelltype", 2), ("Cap_Aqlqueuedoublemap", 1), ("Cap_Debugtrapsupported", 1),
    ("Cap_Wavelaunchtrapoverridesupported", 1), ("Cap_Wavelaunchmodesupported", 1),
    ("Cap_Precisememoryoperationssupported", 1), ("Cap_Deprecated_Sram_Edcsupport", 1),
    ("Cap_Mem_Edcsupport", 1), ("Cap_Raseventnotify", 1), ("Cap_Asicrevision", 4),
    ("Cap_Sram_Edcsupport", 1), ("Cap_Svmapisupported", 1), ("Cap_Coherenthostaccess", 1),
    ("Cap_Debugsupportedfirmware", 1), ("Cap_Precisealuoperationssupported", 1),
    ("Cap_Perqueueresetsupported", 1),
];

/// The bits of a firmware version that converted files keep.
const MICROCODE: u64 = 0x3ff;

/// A column of numbers, which holds some bits of a property.
pub struct Field {
    pub title: &'static str,
    pub property: &'static str,
    pub shift: u32,
    pub mask: u64,
}

pub fn fields(style: Style) -> Vec<Field> {
    let mut fields = Vec::new();
    for property in PROPERTIES {
        let whole = Field { title: property, property, shift: 0, mask: u64::MAX };
        match property {
            _ if style == Style::Direct => fields.push(whole),
            "Sdma_Fw_Version" | "Fw_Version" => fields.push(Field { mask: MICROCODE, ..whole }),
            "Capability" => fields.extend(CAPABILITIES.iter().scan(0, |next, &(title, width)| {
                let shift = std::mem::replace(next, *next + width);
                Some(Field { title, property, shift, mask: (1 << width) - 1 })
            })),
            // It changes places with `Family_Id`.
            "Workgroup_Max_Size" => fields.insert(fields.len() - 1, whole),
            _ => fields.push(whole),
        }
    }
    fields
}

pub fn header(style: Style) -> Vec<&'static str> {
    let mut header = vec!["Node_Id", "Logical_Node_Id", "Agent_Type"];
    header.extend(fields(style).iter().map(|field| field.title));
    header.extend(["Name", "Vendor_Name", "Product_Name", "Model_Name"]);
    header
}

pub fn fill(row: &mut Cells, device: &Device, style: Style) {
    row.number(device.id.0).number(device.index).text(names::agent_type(device.kind));
    for field in fields(style) {
        row.number((property(device, field.property) >> field.shift) & field.mask);
    }
    row.text(&device.name).text(&device.vendor).text(&device.product).text(&device.model);
}
