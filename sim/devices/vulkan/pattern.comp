// Fills or inspects one piece of a pattern (see pattern.h). `make shaders` turns this into
// pattern_code.inc, which is kept so that building needs no shader compiler.
#version 450

layout(local_size_x = 128) in;

layout(binding = 0) buffer Piece { uvec2 words[]; };
layout(binding = 1) buffer Result { uint damage; };

// Offsets count from the start of the piece, whose first word has the seed `seed`.
layout(push_constant) uniform Arguments {
    uvec2 seed;
    uint begin, end;
    uint fills;
};

// In halves, since 64-bit integers are optional in Vulkan.
uvec2 pattern_word(uint index)
{
    uint carry, high, low;
    uint x = uaddCarry(seed.x, index, carry), y = seed.y + carry;

    umulExtended(x, 0x7f4a7c15u, high, low);
    high += x * 0x9e3779b9u + y * 0x7f4a7c15u;
    return uvec2(low ^ high, high);
}

// The bytes of the half word at `at` that lie below `limit`.
uint below(uint at, uint limit)
{
    return limit <= at ? 0 : limit - at >= 4 ? ~0u : (1u << 8 * (limit - at)) - 1;
}

void main()
{
    uint step = gl_NumWorkGroups.x * gl_WorkGroupSize.x;

    for (uint index = begin / 8 + gl_GlobalInvocationID.x; index * 8 < end; index += step) {
        uint at = index * 8;
        uvec2 mask = uvec2(below(at, end), below(at + 4, end)) &
                     ~uvec2(below(at, begin), below(at + 4, begin));
        uvec2 found = words[index], wrong = (found ^ pattern_word(index)) & mask;

        if (fills != 0)
            words[index] = found ^ wrong;
        else if (wrong != uvec2(0))
            atomicMin(damage, at + (wrong.x != 0 ? findLSB(wrong.x) : 32 + findLSB(wrong.y)) / 8);
    }
}
