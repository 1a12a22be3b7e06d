// A libcuda.so.1 whose GPUs interpret PTX, so that libgomp's real plugin can run GCC's real images.
// It has the routines that the plugins of GCC 12 to 16 use. All work is done at once, whatever its stream.
//
//   PTX_GPUS="90 75"   the capability of each GPU; one of 90 by default
//   PTX_TRACE=1        print the driver's start, and the shape of each launch
#include <mutex>

#include "team.h"

namespace {

enum { SUCCESS };
// A context is a GPU's number plus one.
thread_local std::vector<intptr_t> &contexts = *new std::vector<intptr_t>;
std::vector<int> &capabilities = *new std::vector<int>;
std::map<const Function *, const Module *> &modules_of_kernels = *new std::map<const Function *, const Module *>;
int launch_error;  // is reported by every later wait

bool is_tracing() { return std::getenv("PTX_TRACE"); }

// Runs one routine of the driver's, and turns a fault into its code.
template <class Work> int guarded(Work work) {
  static std::mutex &lock = *new std::mutex;
  std::lock_guard held(lock);
  try {
    work();
    return SUCCESS;
  } catch (const Fault &fault) {
    if (*fault.what()) std::fprintf(stderr, "ptx: %s\n", fault.what());
    return fault.code;
  }
}

int copy(void *to, const void *from, size_t size, const void *on_device) {
  int error = guarded([&] {
    auto block = memory.block_at(Word(on_device));
    if (size && (!block || Word(on_device) + size > block->start + block->size))
      throw Fault(Fault::BAD_VALUE, "a copy beyond the GPU's memory");
    std::memmove(to, from, size);
  });
  return error ? error : launch_error;
}

}  // namespace

#define ROUTINE extern "C" __attribute__((visibility("default"))) int
#define DOES_NOTHING(name) ROUTINE name() { return SUCCESS; }
#define IS_REFUSED(name) ROUTINE name() { return Fault::BAD_VALUE; }

// GPUs

ROUTINE cuInit(unsigned) {
  static bool is_started;
  int error = guarded([] {
    if (std::exchange(is_started, true)) return;
    if (is_tracing()) std::puts("driver started");
    std::istringstream listed(std::getenv("PTX_GPUS") ? std::getenv("PTX_GPUS") : "90");
    for (int capability; listed >> capability;) capabilities.push_back(capability);
  });
  return capabilities.empty() ? Fault::NO_DEVICE : error;
}
ROUTINE cuDeviceGetCount(int *count) { return *count = capabilities.size(), SUCCESS; }
ROUTINE cuDeviceGet(int *device, int ordinal) {
  *device = ordinal;
  return size_t(ordinal) < capabilities.size() ? int(SUCCESS) : Fault::BAD_DEVICE;
}
ROUTINE cuDeviceGetAttribute(int *value, int attribute, int device) {
  enum { THREADS_PER_BLOCK = 1, WARP_SIZE = 10, REGISTERS_PER_BLOCK = 12, CLOCK_RATE = 13, GPU_OVERLAP = 15,
         PROCESSORS = 16, CAN_MAP_HOST_MEMORY = 19, CONCURRENT_KERNELS = 31, THREADS_PER_PROCESSOR = 39,
         ASYNC_ENGINES = 40, UNIFIED_ADDRESSING = 41, MAJOR = 75, MINOR = 76, REGISTERS_PER_PROCESSOR = 82 };
  // A small GPU, so that a launch which leaves its shape to the run time is quick.
  std::map<int, int> values = {
      {THREADS_PER_BLOCK, 1024}, {WARP_SIZE, Warp::SIZE}, {REGISTERS_PER_BLOCK, 65536}, {CLOCK_RATE, 1000000},
      {GPU_OVERLAP, 1}, {PROCESSORS, 1}, {CAN_MAP_HOST_MEMORY, 1}, {CONCURRENT_KERNELS, 1}, {ASYNC_ENGINES, 1},
      {THREADS_PER_PROCESSOR, 1024}, {UNIFIED_ADDRESSING, 1}, {REGISTERS_PER_PROCESSOR, 65536},
      {MAJOR, capabilities.at(device) / 10}, {MINOR, capabilities.at(device) % 10}};
  return *value = values[attribute], SUCCESS;
}
ROUTINE cuDeviceGetName(char *name, int size, int) { return std::snprintf(name, size, "PTX interpreter"), SUCCESS; }
ROUTINE cuDeviceGetUuid(char *bytes, int device) { return std::memset(bytes, device + 1, 16), SUCCESS; }
ROUTINE cuDeviceTotalMem_v2(size_t *total, int) { return *total = 1 << 30, SUCCESS; }
ROUTINE cuMemGetInfo_v2(size_t *free, size_t *total) { return *free = *total = 1 << 30, SUCCESS; }
ROUTINE cuDriverGetVersion(int *version) { return *version = 12000, SUCCESS; }
ROUTINE cuGetErrorString(int, const char **text) { return *text = "see the interpreter's message", SUCCESS; }

// Contexts

ROUTINE cuCtxPushCurrent_v2(intptr_t context) { return contexts.push_back(context), SUCCESS; }
ROUTINE cuCtxCreate_v2(intptr_t *context, unsigned, int device) { return cuCtxPushCurrent_v2(*context = device + 1); }
ROUTINE cuCtxGetCurrent(intptr_t *context) { return *context = contexts.empty() ? 0 : contexts.back(), SUCCESS; }
ROUTINE cuCtxPopCurrent_v2(intptr_t *context) { return *context = contexts.back(), contexts.pop_back(), SUCCESS; }
ROUTINE cuCtxGetDevice(int *device) {
  if (contexts.empty()) return Fault::NO_CONTEXT;
  return *device = contexts.back() - 1, SUCCESS;
}
ROUTINE cuCtxSynchronize() { return launch_error; }
DOES_NOTHING(cuCtxDestroy_v2)
DOES_NOTHING(cuCtxSetLimit)

// Memory

ROUTINE cuMemAlloc_v2(Word *address, size_t size) { return guarded([&] { *address = memory.allocate(size); }); }
ROUTINE cuMemFree_v2(Word address) { return guarded([&] { memory.release(address); }); }
ROUTINE cuMemAllocHost_v2(Word *address, size_t size) { return cuMemAlloc_v2(address, size); }
ROUTINE cuMemHostAlloc(Word *address, size_t size, unsigned) { return cuMemAlloc_v2(address, size); }
ROUTINE cuMemAllocManaged(Word *address, size_t size, unsigned) { return cuMemAlloc_v2(address, size); }
ROUTINE cuMemFreeHost(Word address) { return cuMemFree_v2(address); }
ROUTINE cuMemHostGetDevicePointer_v2(Word *address, Word on_host, unsigned) { return *address = on_host, SUCCESS; }
ROUTINE cuMemGetAddressRange_v2(Word *start, size_t *size, Word address) {
  return guarded([&] {
    auto block = memory.block_at(address);
    if (!block) throw Fault(Fault::NOT_FOUND, "");
    *start = block->start, *size = block->size;
  });
}
ROUTINE cuMemcpyHtoD_v2(void *to, const void *from, size_t size) { return copy(to, from, size, to); }
ROUTINE cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t size) { return copy(to, from, size, to); }
ROUTINE cuMemcpyDtoH_v2(void *to, const void *from, size_t size) { return copy(to, from, size, from); }
ROUTINE cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t size) { return copy(to, from, size, from); }
ROUTINE cuMemcpyDtoDAsync_v2(void *to, const void *from, size_t size) { return copy(to, from, size, to); }
ROUTINE cuMemcpy(void *to, const void *from, size_t size) { return std::memmove(to, from, size), launch_error; }
ROUTINE cuMemsetD8_v2(void *to, unsigned char value, size_t size) {
  return copy(to, std::string(size, value).data(), size, to);
}
// The plugin starts only if these exist. A program that needs one fails.
IS_REFUSED(cuMemcpy2D_v2)
IS_REFUSED(cuMemcpy2DUnaligned_v2)
IS_REFUSED(cuMemcpy3D_v2)
IS_REFUSED(cuPointerGetAttribute)

// Modules

ROUTINE cuLinkCreate_v2(unsigned count, const int *options, void **values, Module **module) {
  enum { INFO_LOG = 3, ERROR_LOG = 5 };
  for (unsigned i = 0; i < count; i++)
    if (options[i] == INFO_LOG || options[i] == ERROR_LOG) *static_cast<char *>(values[i]) = 0;
  return *module = new Module, SUCCESS;
}
ROUTINE cuLinkAddData_v2(Module *module, int, const char *text) {
  return guarded([&] { module->add(text, capabilities.at(contexts.back() - 1)); });
}
ROUTINE cuLinkComplete(Module *module, Module **linked, size_t *) { return guarded([&] { (*linked = module)->link(); }); }
ROUTINE cuModuleLoadData(Module **module, Module *linked) { return *module = linked, SUCCESS; }
ROUTINE cuModuleGetGlobal_v2(Word *address, size_t *size, Module *module, const char *name) {
  return guarded([&] {
    const Symbol &variable = module->find(name, false);
    *address = variable.address;
    if (size) *size = variable.size;
  });
}
ROUTINE cuModuleGetFunction(const Function **kernel, Module *module, const char *name) {
  return guarded([&] {
    *kernel = reinterpret_cast<const Function *>(module->find(name, true).address);
    modules_of_kernels[*kernel] = module;
  });
}
IS_REFUSED(cuLinkCreate)
IS_REFUSED(cuLinkAddData)
IS_REFUSED(cuModuleLoad)
DOES_NOTHING(cuLinkDestroy)
DOES_NOTHING(cuModuleUnload)

// Launches

ROUTINE cuFuncGetAttribute(int *value, int attribute, const Function *) {
  enum { MOST_THREADS = 0 };
  return *value = attribute == MOST_THREADS ? 1024 : 64, SUCCESS;  // the other that libgomp wants is its registers
}
ROUTINE cuOccupancyMaxPotentialBlockSize(int *teams, int *threads) { return *teams = 2, *threads = 64, SUCCESS; }

// OpenACC gives the address of each argument. OpenMP gives a list of settings, whose second word is their buffer.
ROUTINE cuLaunchKernel(const Function *kernel, unsigned teams, unsigned, unsigned, unsigned width, unsigned height,
                       unsigned, unsigned, void *, const Word **addresses, const Word **settings) {
  if (is_tracing()) std::printf("launch %u %u\n", teams, height);
  int error = guarded([&] {
    Launch launch{modules_of_kernels.at(kernel), kernel, {}, teams, width, height};
    for (size_t i = 0; i < kernel->parameters.size(); i++) launch.arguments.push_back(addresses ? *addresses[i] : settings[1][i]);
    for (unsigned number = 0; number < teams; number++) Team(launch, number).run();
  });
  if (error) launch_error = error;
  return SUCCESS;
}

ROUTINE cuStreamCreate(void **stream, unsigned) { return *stream = new char, SUCCESS; }
ROUTINE cuStreamDestroy_v2(char *stream) { return delete stream, SUCCESS; }
ROUTINE cuStreamSynchronize() { return launch_error; }
ROUTINE cuStreamAddCallback(void *stream, void (*callback)(void *, int, void *), void *data, unsigned) {
  return callback(stream, launch_error, data), SUCCESS;
}
DOES_NOTHING(cuStreamQuery)
DOES_NOTHING(cuStreamWaitEvent)
DOES_NOTHING(cuEventCreate)
DOES_NOTHING(cuEventDestroy_v2)
DOES_NOTHING(cuEventElapsedTime)
DOES_NOTHING(cuEventQuery)
DOES_NOTHING(cuEventRecord)
DOES_NOTHING(cuEventSynchronize)
