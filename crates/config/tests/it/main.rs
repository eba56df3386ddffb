mod overrides;
mod project;
mod schema;
