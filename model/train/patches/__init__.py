"""From the cache to augmented batches on the device."""
