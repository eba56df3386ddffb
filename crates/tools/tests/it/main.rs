mod patch;
mod patch_properties;
mod rules;
mod shell;
