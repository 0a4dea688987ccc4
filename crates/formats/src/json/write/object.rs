//! Objects whose keys come in the order of the calls that add them.

use serde::Serialize;
use wavetap_model::{
    Argument, Correlation, CounterValue, GraphNode, Kernel, Origin, Span, StreamId,
};

/// A JSON object that is being appended to a buffer.
pub struct Object<'a>(&'a mut Vec<u8>);

impl Object<'_> {
    pub fn write(text: &mut Vec<u8>, members: impl FnOnce(&mut Object)) {
        text.push(b'{');
        members(&mut Object(text));
        text.push(b'}');
    }

    pub fn put(&mut self, key: &str, value: impl Serialize) -> &mut Self {
        self.key(key);
        serde_json::to_writer(&mut *self.0, &value).expect("memory takes numbers and text");
        self
    }

    /// Leaves the key out if there is no value.
    pub fn maybe(&mut self, key: &str, value: Option<impl Serialize>) -> &mut Self {
        match value {
            Some(value) => self.put(key, value),
            None => self,
        }
    }

    pub fn object(&mut self, key: &str, members: impl FnOnce(&mut Object)) -> &mut Self {
        self.key(key);
        Object::write(self.0, members);
        self
    }

    /// An array with an object for each of `items`.
    pub fn objects<T>(
        &mut self,
        key: &str,
        items: &[T],
        members: impl Fn(&mut Object, &T),
    ) -> &mut Self {
        self.key(key);
        self.0.push(b'[');
        for (index, item) in items.iter().enumerate() {
            self.0.extend((index > 0).then_some(b','));
            Object::write(self.0, |object| members(object, item));
        }
        self.0.push(b']');
        self
    }

    /// 0 if it is unknown.
    pub fn handle(&mut self, key: &str, handle: Option<impl Into<u64>>) -> &mut Self {
        self.object(key, |id| _ = id.put("handle", handle.map_or(0, Into::into)))
    }

    pub fn size(&mut self, key: &str, [x, y, z]: [impl Serialize; 3]) -> &mut Self {
        self.object(key, |size| _ = size.put("x", x).put("y", y).put("z", z))
    }

    pub fn span(&mut self, span: Span) -> &mut Self {
        self.put("start_timestamp", span.start.0).put("end_timestamp", span.end.0)
    }

    fn key(&mut self, key: &str) {
        if self.0.last() != Some(&b'{') {
            self.0.push(b',');
        }
        for part in ["\"", key, "\":"] {
            self.0.extend_from_slice(part.as_bytes());
        }
    }
}

/// Runs of keys that several records have.
impl Object<'_> {
    pub fn correlation(
        &mut self,
        key: &str,
        id: Option<Correlation>,
        external: usize,
    ) -> &mut Self {
        let internal = id.unwrap_or_default().0;
        self.object(key, |ids| _ = ids.put("internal", internal).put("external", external))
    }

    /// A correlation of three parts.
    pub fn lineage(&mut self, id: Option<Correlation>, parent: Option<Correlation>) -> &mut Self {
        let [internal, ancestor] = [id, parent].map(|id| id.unwrap_or_default().0);
        self.object("correlation_id", |ids| {
            ids.put("internal", internal).put("external", 0).put("ancestor", ancestor);
        })
    }

    pub fn work(&mut self, origin: Origin, span: Span) -> &mut Self {
        self.put("thread_id", origin.thread.unwrap_or_default().0)
            .correlation("correlation_id", origin.correlation, 0)
            .span(span)
    }

    pub fn dispatch(&mut self, kernel: &Kernel, agent: Option<u64>, external: usize) -> &mut Self {
        let code = &kernel.symbol.code;
        self.correlation("correlation_id", kernel.origin.correlation, external);
        self.span(if kernel.timed { kernel.span } else { Span::default() });
        self.object("dispatch_info", |info| {
            info.put("size", 72)
                .handle("agent_id", agent)
                .handle("queue_id", kernel.queue.map(|queue| queue.0))
                .put("kernel_id", kernel.symbol.id.0)
                .put("dispatch_id", kernel.dispatch)
                .put("private_segment_size", kernel.scratch.or(code.static_scratch).unwrap_or(0))
                .put("group_segment_size", kernel.lds.or(code.static_lds).unwrap_or(0))
                .size("workgroup_size", kernel.workgroup.unwrap_or_default())
                .size("grid_size", kernel.grid.unwrap_or_default());
        })
    }

    pub fn arguments(&mut self, all: &[Argument]) -> &mut Self {
        self.objects("args", all, |object, argument| {
            object.put("type", argument.type_name.as_str());
            object.put("name", argument.name.as_str()).put("value", &argument.value);
        })
    }

    pub fn value(&mut self, value: &CounterValue) -> &mut Self {
        self.handle("counter_id", Some(value.counter.id.0))
            .put("value", value.value)
            .maybe("xcc", value.instance.xcc)
            .maybe("shader_engine", value.instance.shader_engine)
            .maybe("instance", value.instance.index)
    }

    pub fn stream(&mut self, stream: Option<StreamId>) -> &mut Self {
        self.handle("stream_id", stream.map(|stream| stream.0))
    }

    pub fn node(&mut self, node: Option<GraphNode>) -> &mut Self {
        let Some(GraphNode { executable, node }) = node else { return self };
        self.handle("graph_exec_id", Some(executable.0)).handle("graph_node_id", Some(node.0))
    }
}
