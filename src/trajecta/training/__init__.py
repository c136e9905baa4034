"""Cross-validation, selection and export."""
