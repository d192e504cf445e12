//! `tracemill._native`. What users see of it is in `python/tracemill`, with its types and manual.
//!
//! Every reading runs on threads of its own, which know nothing of Python. The interpreter waits
//! for their results without its lock, and looks for signals meanwhile.

mod batches;
mod bt2;
mod chunk;
mod event;
mod events;
mod form;
mod recent;
mod request;
mod rows;
mod table;
mod task;
mod trace;

use pyo3::prelude::*;

pyo3::import_exception!(tracemill._errors, Error);
pyo3::import_exception!(tracemill._errors, OpenError);
pyo3::import_exception!(tracemill._errors, SelectionError);

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<trace::Trace>()?;
    module.add_class::<event::Event>()?;
    module.add_class::<events::Events>()?;
    module.add_class::<batches::Batches>()?;
    module.add_class::<table::Table>()?;
    module.add_class::<bt2::Collection>()?;
    module.add_class::<bt2::Messages>()?;
    module.add_class::<bt2::EventMessage>()?;
    module.add_class::<bt2::Event>()?;
    module.add_class::<bt2::ClockSnapshot>()
}
