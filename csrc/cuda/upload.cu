// Copies a few host values to the device as a kernel's arguments. Unlike a copy from pageable
// memory, this never waits for the stream, and a CUDA graph keeps the values and not their address.

constexpr int MAX_WORDS = 500;  // a kernel's arguments may take 4 KB

// Mirrors UploadParams in fusiongaf/imaging/backends/cuda/upload.py.
struct UploadParams {
  long long* destination;
  long long count;
  long long words[MAX_WORDS];
};

extern "C" __global__ void upload(const UploadParams params) {
  for (int i = threadIdx.x; i < params.count; i += blockDim.x) {
    params.destination[i] = params.words[i];
  }
}
