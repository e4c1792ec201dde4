#include <ATen/EmptyTensor.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/library.h>

#include <cstdlib>
#include <cstring>

#include "tensor.h"

at::Tensor dispatch(const char *name, const at::Tensor &left, const at::Tensor &right);

namespace {
constexpr auto kNpu = c10::DeviceType::PrivateUse1;
const c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);

struct HostMemory final : c10::Allocator {
    c10::DataPtr allocate(size_t bytes) override
    {
        void *data = std::malloc(bytes);
        return {data, data, &std::free, c10::Device(kNpu, 0)};
    }
    void copy_data(void *to, const void *from, size_t bytes) const override { std::memcpy(to, from, bytes); }
} memory;

using Guard = c10::impl::NoOpDeviceGuardImpl<kNpu>;
C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);

template <typename T>
using Maybe = std::optional<T>;

at::Tensor empty(at::IntArrayRef size, Maybe<at::ScalarType> type, Maybe<at::Layout>, Maybe<at::Device>, Maybe<bool>,
                 Maybe<at::MemoryFormat> format)
{
    return at::detail::empty_generic(size, &memory, kKeys, c10::dtype_or_default(type), format);
}

at::Tensor empty_strided(at::IntArrayRef size, at::IntArrayRef stride, Maybe<at::ScalarType> type, Maybe<at::Layout>,
                         Maybe<at::Device>, Maybe<bool>)
{
    return at::detail::empty_strided_generic(size, stride, &memory, kKeys, c10::dtype_or_default(type));
}

at::Tensor copy_from(const at::Tensor &from, const at::Tensor &to, bool)
{
    TORCH_CHECK(from.is_contiguous() && to.is_contiguous() && from.nbytes() == to.nbytes(), "only plain copies");
    std::memcpy(to.data_ptr(), from.data_ptr(), from.nbytes());
    return to;
}

at::Tensor add(const at::Tensor &left, const at::Tensor &right, const at::Scalar &) { return dispatch("add", left, right); }
at::Tensor copy_of(const at::Tensor &self, Maybe<at::MemoryFormat>) { return dispatch("clone", self, self); }
}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library)
{
    library.impl("empty.memory_format", &::empty);
    library.impl("empty_strided", &::empty_strided);
    library.impl("_copy_from", &copy_from);
    library.impl("add.Tensor", &::add);
    library.impl("clone", &copy_of);
}
