#pragma once

constexpr int kLongestTensor = 16;
