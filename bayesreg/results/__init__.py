"""What users hold. Each class is the public face of one record, and leaves the work to the layers below."""
