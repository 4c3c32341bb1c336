// Carries a few host values to the device as a kernel's arguments. Unlike a copy from pageable memory, that never
// waits for the stream, and a CUDA graph keeps the values themselves and not their address.

struct Parcel {
  long long* to;
  long long count, words[500];  // a kernel's arguments may take 4 KB
};

extern "C" __global__ void deliver(const Parcel parcel) {
  for (int i = threadIdx.x; i < parcel.count; i += blockDim.x) parcel.to[i] = parcel.words[i];
}
