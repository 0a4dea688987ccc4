//! The tool that `ROCP_TOOL_LIB` names, which is told when HSA starts and ends.

use std::env;
use std::path::Path;

use super::INHERITED;
use super::abi::Settings;
use crate::amd::rocprofiler::print_warning;
use crate::lock;
use crate::sys::library::Library;

pub fn load_tool() {
    let Some(path) = env::var_os("ROCP_TOOL_LIB").filter(|path| !path.is_empty()) else { return };
    if Library::open(Path::new(&path)).and_then(start).is_none() {
        print_warning(&format!(
            "{} can't be loaded, or has no OnLoadTool or OnLoadToolProp. Correct ROCP_TOOL_LIB.",
            path.display()
        ));
    }
}

/// What it makes of the settings changes nothing: kernels always have their names and times.
fn start(tool: Library) -> Option<()> {
    let mut settings = Settings {
        intercept_mode: 1,
        code_obj_tracking: 1,
        timeout: u64::MAX,
        timestamp_on: 1,
        ..Settings::default()
    };
    // SAFETY: these are the signatures that the header gives them.
    unsafe {
        match tool.function::<extern "C" fn()>(c"OnLoadTool") {
            Some(plain) => plain(),
            None => {
                tool.function::<extern "C" fn(&mut Settings)>(c"OnLoadToolProp")?(&mut settings)
            }
        }
        *lock(&INHERITED.on_unload) = tool.function(c"OnUnloadTool");
    }
    Some(())
}

pub fn unload_tool() {
    let on_unload = lock(&INHERITED.on_unload).take();
    on_unload.inspect(|call| call());
}
