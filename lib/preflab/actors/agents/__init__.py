"""Eight language agents at five levels of knowledge. After Sheng et al., 2023."""
